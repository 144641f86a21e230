"""The words of a text that an edit may touch. It spares those on which a label tends to turn."""

# ruff: noqa: RUF001

import unicodedata
from functools import lru_cache

import regex

_UNSPACED = r"\p{Han}\p{Hiragana}\p{Katakana}ー\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}"
_LETTERS = rf"(?:(?![{_UNSPACED}])[\p{{L}}\p{{M}}\p{{N}}])+"
UNSPACED = regex.compile(rf"[{_UNSPACED}]")  # scripts that put no space between words
# BERT's tokens do not tell "it's" from "it ' s".
WORD = regex.compile(rf"[{_UNSPACED}][{_UNSPACED}\p{{M}}]*|{_LETTERS}(?:(?:['’]| ['’] ){_LETTERS})*")

_NEGATIONS = """
    no not never none nor neither nobody nothing nowhere without cannot hardly barely scarcely unless
    nt aint arent cant couldnt didnt doesnt dont hadnt hasnt havent isnt mustnt neednt shouldnt wasnt werent wont
    wouldnt
    nicht nichts nie niemals niemand nein kein keine keinen keinem keiner keines ohne weder
    ne pas non jamais rien aucun aucune personne sans ni
    nunca jamás nada nadie ningún ninguno ninguna sin tampoco não nem nenhum nenhuma ninguém sem
    mai niente nulla nessuno nessuna senza niet niets nooit geen zonder nee
    не нет ни никогда ничего никто нельзя без δεν μην όχι ποτέ değil yok hayır
    لا لم لن ليس ما غير بدون לא אין בלי नहीं न मत बिना 안 못
"""
_NUMBERS = """
    zero one two three four five six seven eight nine ten eleven twelve thirteen fourteen fifteen sixteen seventeen
    eighteen nineteen twenty thirty forty fifty sixty seventy eighty ninety hundred hundreds thousand thousands million
    millions billion billions trillion dozen dozens half quarter once twice
    first second third fourth fifth sixth seventh eighth ninth tenth
    eins zwei drei vier fünf sechs sieben acht neun zehn hundert tausend
    deux trois quatre cinq sept huit neuf dix cent mille
    uno dos tres cuatro cinco seis siete ocho nueve diez cien mil dois duas quatro sete oito nove dez cem
    tre quattro cinque sei sette otto dieci cento twee drie vijf zes zeven negen tien honderd duizend
    один одна два две три четыре пять шесть семь восемь девять десять сто тысяча
"""
_TIMES = """
    before after during while until till since when then now ago earlier later early late soon already yet still next
    last previous previously afterwards meanwhile always often sometimes rarely seldom ever forever
    today tonight tomorrow yesterday morning afternoon evening night noon midnight am pm
    seconds minute minutes hour hours day days week weeks weekend month months year years decade decades century
    centuries hourly daily weekly monthly yearly annually spring summer autumn winter
    monday tuesday wednesday thursday friday saturday sunday
    january february march april may june july august september october november december
    vor nach bevor nachdem während seit bis heute morgen gestern jetzt immer
    sekunde sekunden minuten stunde stunden tag tage tagen woche wochen monat monate monaten jahr jahre jahren
    avant après pendant depuis hier demain aujourdhui maintenant toujours
    seconde secondes heure heures jour jours semaine semaines mois an ans année années
    antes después durante desde hasta hoy ayer mañana ahora siempre depois hoje ontem amanhã agora sempre
    segundo segundos minuto minutos hora horas día días semana semanas mes meses año años
    prima dopo mentre oggi ieri domani minuti ora ore giorno giorni settimana settimane mese mesi anni
    voor na tijdens sinds vandaag gisteren uur dag dagen weken maand maanden jaar jaren
    до после пока сегодня вчера завтра сейчас всегда минута минуты минут час часа часов день дня дней
    неделя недели недель месяц месяца месяцев год года лет
"""
# Negations, numbers and times in scripts whose words are not divided, or take them as endings.
_WITHIN = regex.compile(
    r"""\p{N}|n['’]t$|^n['’]
    |[不没沒無无未别別非否勿莫零〇一二两兩三四五六七八九十百千万萬亿億半年月日天周週时時分秒前后後今昨明早晚]
    |ない|なか|なく|ませ|ず|ไม่|않|없|아니""",
    regex.VERBOSE | regex.IGNORECASE,
)


def _folded(word: str) -> str:
    return str(regex.sub(r"[\p{Mn}'’]", "", unicodedata.normalize("NFD", word.casefold())))


_SPARED = frozenset(map(_folded, (_NEGATIONS + _NUMBERS + _TIMES).split()))


@lru_cache(maxsize=100_000)
def is_spared(text: str) -> bool:
    """Whether it holds a number, a negation or a word of time."""
    words = [*WORD.findall(text), *regex.findall(r"\w{3,}", text)]  # "today's" holds "today"
    return bool(_WITHIN.search(text)) or any(_folded(word) in _SPARED for word in words)
