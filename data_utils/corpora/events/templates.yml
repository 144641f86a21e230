# The grammar of the rows that are made by rule. A model wrote it, so they are model-labelled.
# {symbol notes} is one of the symbol's lines, and *stars* mark its event or time. The notes are:
#   x, y     in `order`, the pair. With the first of [one|other], x starts before y, and with the second after it
#   time     this is a time
#   1, 2     an event starts within the time that has its number
#   denied, planned, possible     an event's status, unless it is a fact
# A verb is base/gerund/past, then its participle if that differs. They fill {do}, {doing}, {did} and {done}.
all:
  who: [he, she, they, we, I, he, she, the company, the board, police, the driver, officials, her brother, the team,
        Maria, Mr. Okafor, Dr. Lind, the minister, the patient, two workers, the bank, Chen, the owner, rebels,
        the new manager, a neighbour, the union, Tom, the army, our client]
  where: ["", "", "", "", "", "", in Leeds, at the office, near the border, without delay, with some help, in secret]
  past: ["{who} {did} {where}"]
  had: ["{who} had {done} {where}"]
  gap: ["", "", "", "", "", just, shortly, long, two days, a week, an hour, three years, only minutes, some months]
  number: [two, three, four, five, six, ten, twelve, eighteen, twenty, "{d}", "{d}", "{m}"]
  span: ["{number} days", "{number} weeks", "{number} months", "{number} years", "{number} hours", a week, a year]
  digits: ["{mm}/{dd}/{Y}", "{dd}/{mm}/{Y}", "{m}/{d}/{yy}", "{Y}-{mm}-{dd}", "{Y}-{mm}-{dd}", "{dd}.{mm}.{Y}",
           "{mm}/{dd}", "{mm}/{dd}", "{m}/{d}", "{dd}/{mm}", "{d}-{Mon}-{Y}", "{Y}/{mm}/{dd}"]
  full: ["{Month} {d}, {Y}", "{d} {Month} {Y}", "{d} {Month} {Y}", "{Mon}. {d}, {Y}", "{d} {Mon} {Y}",
         "{Weekday}, {d} {Month} {Y}", "{Weekday}, {Month} {d}, {Y}", "{Month} {m}th, {Y}"]
  day: ["*{digits}*", "*{digits}*", "*{digits}*", "*{full}*", "*{full}*", "*{d} {Month}*", "*{Month} {d}*",
        "*the {m}th of {Month}*", "*{Weekday}*"]
  period: ["*{Y}*", "*{Y}*", "*{Y}*", "*{Month} {Y}*", "*{Month} {Y}*", "*{Mon} {Y}*", "*{Month}*", "*{mm}/{Y}*",
           "*early {Y}*", "*the spring of {Y}*", "*autumn {Y}*", "*Q3 {Y}*", "*the 2010s*"]
  stamp: ["*{digits}*", "*{digits}*", "*{digits}*", "*{full}*", "*{Y}*", "*{Mon} {Y}*", "*{d} {Mon}*",
          "*{digits} {mm}:{dd}*", "*{mm}:{dd}*"]
  relative: ["*{span} ago*", "*{span} later*", "*{span} earlier*", "*the next day*", "*the following year*",
             "*last week*", "*yesterday*", "*that evening*", "*the previous day*", "*last {Month}*"]
  when: ["on {day}", "on {day}", "on {day}", "in {period}", "in {period}", "in {period}", "{relative}",
         "at *{mm}:{dd} on {full}*"]
  soon: ["on {day}", "in {period}", "*next week*", "*next {Month}*", "*tomorrow*", "in *{span}*", "*next year*"]
  bullet: ["-", "-", "•", "{m})", "", "", ""]
  colon: [":", "", "", " -", " –"]
  amount: ["{Y} units", "3/4 of the shares", "room {Y}", "{Y} dollars", "pressure 1{dd}/{yy}", "a score of {m}/10",
           "version {m}.{m}.{d}", "{d} mg", "flight {Y}", "1/2 of the land"]
  thing: [the school, the dam, the museum, the contract, the server, a second plant, the tunnel, the report, the drug]
  object: [antibiotics, server, invoice, drain, contract, patch, insulin, alarm, permit, samples, road, account]
  handled: ["*started*", "*removed*", "*signed*", "*restored*", "*given*", "*sent*", "*stopped*", "*opened*", "*built*",
            "*approved*", "*founded*", "*replaced*", "*issued*", "*completed*", "*destroyed*", "*released*"]
  note: ["{did}", "{did}", "{object} {handled}", "{object} {handled}", "{noun}", "{who} {did}"]
  may: [may, might, could, should, would, may also, could still]
  not: [did not, did not, didn't, could not, does not, will not]
  intends: ["*plans*", "*intends*", "*agreed*", "*promised*", "*hopes*", "*wants*", is *due*, is *expected*]
  statement:
    - "{past 1} {when time 1}."
    - "{when time 1}, {past 1}."
    - "{past 1} {aside} {when time 1}."
    - "{who} {said} that {who} had {done 1} {aside} {when time 1}."
    - "the {noun 1} {happened 1} {when time 1} and {happened 2} {when time 2}."
    - "{past} after {past 1} {aside} {when time 1}."
    - "{past 1} {when time 1}; {past 2} {when time 2}, and {past 3} {when time 3}."
    - "{when time 1} {past 1} and {did 1}."
    - "{past 1} {when time 1} and {did 2} {when time 2}."
    - "{past 1} {when time 1}, but {had 2} {when time 2}."
    - "{thing} was {handled 1} {when time 1}, and {handled 2} {when time 2}."
    - "{thing}, which was {handled 1} in {period time 1}, was {handled 2} {when time 2}."
    - "{who}, who {did 1} {when time 1}, {did}."
    - "{who} {did}, according to a file {handled 1} {when time 1}."
    - "{who} {said 1} on {day time 1} that {had 2} {when time 2}."
    - "{who} {said} that {past 1} {when time 1}."
    - "the {noun 1} on {day time 1} {caused 1} the {noun}."
    - "{past 1} on {day time 1}, {length time} after {past}."
    - "{past 1} {when time 1} after {past}."
    - "{past} before {period time}."
    - "{past} after the {period time 1} {noun 1}."
    - "{place}, {dateline time} - {past 1} {when time 1}."
    - "{place} ({dateline time}) — {past}."
    - "{heading} {dateline time}"
    - "{bullet} {stamp time 1}{colon} {note 1}"
    - "{bullet} {stamp time 1}{colon} {note 1}, {note 1}"
    - "{bullet} {stamp time 1}{colon} {note 1}; {note 1} {where}"
    - "{bullet} {stamp time 1}{colon} {note 1} and {did 1}, {amount}"
    - "{note 1} {day time 1}, {note 2} {when time 2}."
    - "history: {noun 1} in {period time 1}, {noun 2} {period time 2}."
    - "{noun 1} ({stamp time 1}), {noun 2} ({stamp time 2})"
    - "{past}, with {amount}."
    - "{who} {not} {do denied} {when time}, but {did}."
    - "{past 1} {when time 1}, but {not} {do denied}."
    - "{who} never {did denied}, and {who} {may} {do possible}."
    - "{who} {refused} to {do denied}."
    - "{who} {denies} {doing denied}."
    - "{who} {denies} {symptom denied} or {symptom denied}."
    - "{none} {symptom denied}."
    - "{who} {reports} {symptom} but no {symptom denied}."
    - "{past} without {doing denied}."
    - "the {noun denied} was {cancelled 1} {when time 1}."
    - "{who} will {do planned 1} {soon time 1}."
    - "{who} will {do planned 1} {aside} {soon time 1}."
    - "the {noun planned 1} will {happen planned 1} {soon time 1}."
    - "the {noun planned 1} is {scheduled} for {day time 1}."
    - "{who} {intends} to {do planned 1} {soon time 1}."
    - "{past 1} {when time 1} and will {do planned 2} {soon time 2}."
    - "{who} {may} {do possible 1} {soon time 1}."
    - "if {who} {did possible}, {who} {may} {do possible}."
    - "if the {symptom possible} {goes possible}, {who} {may} {do possible}."
    - "{who} {managed 1} to {do 1} {when time 1}."
    - "the {noun} {forced} {who} to {do}."
  aside: ["with the firm's founder, {who},", "for the owners of {thing}", "on behalf of {who}, a local farmer,",
          "over {thing} in the old town", "and the rest of {thing}", "at the request of {who}"]
  happened: ["*began*", "*ended*", "*resumed*", "*took* place", "*stalled*", "was *announced*", "*failed*"]
  said: ["*said*", "*announced*", "*confirmed*", "*wrote*"]
  caused: ["*caused*", "*delayed*", "*triggered*", "*ended*"]
  refused: ["*refused*", "*failed*", "*declined*", "*forgot*"]
  denies: ["*denies*", "*denied*"]
  reports: ["*reports*", "*reported*", "*noticed*"]
  cancelled: ["*cancelled*", "*called* off", "*averted*", "*prevented*"]
  scheduled: ["*scheduled*", "*planned*", "*set*"]
  managed: ["*managed*", was *forced*, "*began*"]
  forced: ["*forced*", "*caused*", "*led*"]
  happen: ["*begin*", "*open*", "*end*", "*close*", "*resume*"]
  goes: ["*returns*", "*worsens*", "*continues*", "*persists*"]
  none: ["no", "no", there was no, no sign of, negative for]
  symptom: ["*nausea*", "*bleeding*", "*cough*", "*infection*", "*damage*", "*injury*", "*vomiting*", "*leak*",
            "*dizziness*", "*headache*", "*fraud*", "*swelling*", "*seizure*"]
  length: ["*{span}*"]
  dateline: ["*{full}*", "*{full}*", "*{Y}-{mm}-{dd}*", "*{mm}/{dd}/{Y}*"]
  heading: ["", "Date:", "Date:", "Oslo,"]
  place: [LONDON, NAIROBI, NEW YORK, Lima, "AUSTIN, Texas"]

train:
  noun: ["*meeting*", "*crash*", "*election*", "*surgery*", "*merger*", "*strike*", "*fire*", "*inspection*", "*attack*",
         "*sale*", "*biopsy*", "*hearing*", "*outage*", "*launch*", "*vote*", "*stroke*", "*audit*", "*transfer*",
         "*war*", "*flood*", "*wedding*", "*interview*", "*transplant*", "*arrest*", "*IPO*", "*MRI*", "*TIA*",
         "*appendectomy*", "*intubation*", "*bankruptcy*", "*recall*", "*renovation*", "*divorce*", "*angioplasty*"]
  verbs: [sign/signing/signed the lease, sell/selling/sold the house, call/calling/called a lawyer, resign/resigning/resigned,
          open/opening/opened a shop, buy/buying/bought a van, meet/meeting/met the mayor, move/moving/moved to Ohio,
          take/taking/took/taken the train, write/writing/wrote/written a letter, eat/eating/ate/eaten, die/dying/died,
          pay/paying/paid the bill, win/winning/won the prize, lose/losing/lost the keys, retire/retiring/retired,
          hire/hiring/hired a guard, fall/falling/fell/fallen ill, speak/speaking/spoke/spoken to reporters,
          close/closing/closed the gate, visit/visiting/visited the site, flee/fleeing/fled, marry/marrying/married,
          find/finding/found the body, send/sending/sent the parcel, join/joining/joined the club, agree/agreeing/agreed,
          break/breaking/broke/broken the window, build/building/built a shed, return/returning/returned home,
          raise/raising/raised prices, read/reading/read the file, approve/approving/approved the design,
          go/going/went/gone to bed, see/seeing/saw/seen a doctor, stop/stopping/stopped the car, cry/crying/cried,
          publish/publishing/published the figures, check/checking/checked the engine, collapse/collapsing/collapsed,
          drive/driving/drove/driven north, cut/cutting/cut the cable, answer/answering/answered, wake/waking/woke/woken up,
          graduate/graduating/graduated, enter/entering/entered the building, cook/cooking/cooked the fish,
          warn/warning/warned the staff, recover/recovering/recovered, lock/locking/locked the door, quit/quitting/quit,
          receive/receiving/received the money, finish/finishing/finished the book, withdraw/withdrawing/withdrew/withdrawn,
          shoot/shooting/shot the guard, launch/launching/launched a website, develop/developing/developed a tool,
          protest/protesting/protested, give/giving/gave/given up, install/installing/installed the pump]
  order:
    - "{past x} {gap} [before|after] {past y}."
    - "{gap} [after|before] {past x}, {past y}."
    - "{past x} [before|after] {past y}."
    - "[after|before] {past x}, {past y}."
    - "{gap} [after|before] {past x} {past y}."
    - "{past x}, {gap} [before|after] {past y}."
    - "{past x} {gap} [before|after] {doing y}."
    - "{gap} [after|before] {doing x}, {past y}."
    - "{past x} {gap} [before|after] the {noun y}."
    - "{gap} [after|before] the {noun x}, {past y}."
    - "the {noun x} came {gap} [before|after] the {noun y}."
    - "{who} will {do x} [before|after] they {do y}."
    - "[after|before] we {do x}, {who} will {do y}."
    - "{who} said that {past x} {gap} [before|after] {past y}."
    - "{past}, but {gap} [after|before] {past x}, {past y}."
    - "{past}. {gap} [after|before] {past x}, {past y}."
    - "{gap} [after|before] {past x}, {past y} and {did}."
    - "{when}, [after|before] {past x}, {past y}."
    - "{past x} {when}, {gap} [before|after] {past y}."
    - "{who}, {gap} [after|before] {doing x}, {did y}."
    - "{thing} was {handled x} {gap} [before|after] {past y}."
    - "[after|before] {thing} was {handled x}, {past y}."
    - "{past x}, and that was {gap} [before|after] {past y}."
    - "{past x}. This happened {gap} [before|after] {past y}."
    - "{past x}. [After|Before] that, {past y}."
    - "{past x}. {span} [later|earlier], {past y}."
    - "{past x}, and {past y} [afterwards|beforehand]."
    - "{past x}. {who} [then|previously] {did y}."
    - "{past x} [prior to|following] the {noun y}."
    - "{past x} [until|once] {past y}."
    - "{who} [had {done x}|{did x}] when {who} [{did y}|had {done y}]."
    - "{past x}. {who} [will {do y}|had {done y}]."
    - "{who} [{did x}|will {do x}], and {who} [will {do y}|{did y}]."
    - "{who} [had {done x} before|{did x} after] {who} [{did y}|had {done y}]."
    - "[after|before] {who} [had {done x}|could {do x}], {past y}."

dev:
  noun: ["*concert*", "*robbery*", "*exam*", "*blast*"]
  verbs: [paint/painting/painted the fence, sing/singing/sang/sung, order/ordering/ordered coffee, faint/fainting/fainted,
          catch/catching/caught the bus, empty/emptying/emptied the safe, complain/complaining/complained,
          hide/hiding/hid/hidden the map, rent/renting/rented a flat, apologise/apologising/apologised]
  order:
    - "soon [after|before] {past x}, {past y} too."
    - "{past x} well [before|after] {past y}, witnesses said."
    - "in the days [after|before] the {noun x}, {past y}."
    - "{who} {did x}, though only [before|after] {doing y}."
    - "everyone knows that [after|before] {past x}, {past y}."

test:
  noun: ["*ceremony*", "*earthquake*", "*debate*", "*raid*", "*funeral*", "*takeover*"]
  verbs: [leave/leaving/left, arrive/arriving/arrived, wash/washing/washed the dishes, laugh/laughing/laughed,
          throw/throwing/threw/thrown the ball, borrow/borrowing/borrowed a ladder, swim/swimming/swam/swum,
          feed/feeding/fed the horses, confess/confessing/confessed, steal/stealing/stole/stolen the ring,
          pack/packing/packed the bags, cross/crossing/crossed the river, surrender/surrendering/surrendered,
          teach/teaching/taught the class, burn/burning/burned the papers, land/landing/landed in Rome,
          drink/drinking/drank/drunk the tea, repair/repairing/repaired the roof, vanish/vanishing/vanished,
          plant/planting/planted a tree]
  order:
    - "right [after|before] {past x}, {past y}."
    - "{past x} immediately [before|after] {past y}."
    - "it was [after|before] {past x} that {past y}."
    - "{past x}, but not long [before|after] {past y}."
    - "according to the file, [after|before] {past x}, {past y}."
    - "{past x} ([before|after] {past y})."
    - "even [after|before] {doing x}, {who} quietly {did y}."
    - "{who} reportedly {did x} on the morning [before|after] the {noun y}."
    - "the night [after|before] the {noun x}, {past y}."
    - "did {who} {do x} [before|after] {past y}?"
