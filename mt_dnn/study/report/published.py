"""The test scores that the ML-ALICE and PKG-ADV papers print."""

from dataclasses import dataclass

# The size of each test set that is the papers' own. TEA's and MAVEN-ERE's cannot be rebuilt (docs/benchmarks.md).
TEST_ROWS = {"timeml": 1003, "mctaco": 9442, "storycloze": 1871, "matres": 837, "matres2": 698, "tbdense": 1427}
# The papers do not define these F1 scores, so our metric is inferred from their size.
INFERRED = {
    *(("mctaco", "F1MAC"), ("matres", "F1MAC"), ("mavenere", "F1MAC")),
    *(("matres2", "F1"), ("tea", "F1"), ("tbdense", "F1MIC")),
}


@dataclass(frozen=True)
class PaperTable:
    title: str
    columns: list[tuple[str, str]]  # task and metric
    rows: dict[str, list[float | None]]
    methods: dict[str, str]  # the recipes' name for each row that is RoBERTa-base, fine-tuned
    zero_shot: bool = False

    def figures(self, system: str, task: str) -> dict[str, float]:
        cells = zip(self.columns, self.rows[system], strict=True)
        return {metric: value for (own, metric), value in cells if own == task and value is not None}


_: None = None
_COMMON = {"Standard": "none", "FreeLB": "freelb", "SMART": "smart", "ALICE": "alice"}

TABLES = [
    PaperTable(
        "ML-ALICE, Table 1",
        [
            *(("tea", "ACC"), ("tea", "F1"), ("timeml", "ACC"), ("mctaco", "GroupEM"), ("mctaco", "GroupF1")),
            *(("storycloze", "ACC"), ("matres2", "ACC"), ("matres2", "F1")),
        ],
        {
            "Standard": [95.20, 89.40, 80.86, 39.79, 68.63, 92.95, 90.54, 87.80],
            "FreeLB": [95.75, 90.62, 82.75, 44.37, 71.52, 92.68, 90.54, 87.78],
            "SMART": [95.32, 89.77, 82.25, 46.77, 73.07, 92.89, 91.26, 88.77],
            "ALICE": [95.63, 90.35, 82.35, 47.00, 73.04, 93.43, 89.54, 86.80],
            "ML-ALICE (hidden)": [95.69, 90.52, 83.35, 49.25, 74.78, 93.53, 90.26, 87.59],
            "ML-ALICE (attention)": [96.72, 92.80, 83.94, 49.77, 73.93, 94.07, 91.40, 88.97],
            "Standard, RoBERTa-large": [95.99, 91.11, 81.06, 51.05, 76.85, 96.37, 91.12, 88.93],
            "T5-3B (Kaddari et al., 2020)": [_, _, _, 59.08, 79.46, _, _, _],
            "TacoLM (Zhou et al., 2020)": [_, _, 81.70, _, _, _, _, _],
            "SymTime (Zhou et al., 2021)": [_, _, _, _, _, _, _, 87.30],
            "GDIN (Tian et al., 2020)": [_, _, _, _, _, 91.90, _, _],
            "Human": [_, _, 87.70, 75.80, 87.10, _, _, _],
        },
        _COMMON | {"ML-ALICE (hidden)": "ml_alice_hidden", "ML-ALICE (attention)": "ml_alice"},
    ),
    PaperTable(
        "ML-ALICE, Table 2",
        [("timeml", "ACC"), ("mctaco", "GroupEM"), ("mctaco", "GroupF1"), ("storycloze", "ACC")],
        {
            "Standard": [49.35, 10.59, 32.27, 87.28],
            "FreeLB": [41.87, 12.53, 24.59, 88.99],
            "SMART": [42.77, 9.38, 27.11, 86.21],
            "ALICE": [43.77, 15.02, 21.11, 91.24],
            "ML-ALICE": [55.23, 11.48, 43.64, 91.98],
        },
        _COMMON | {"ML-ALICE": "ml_alice"},
        zero_shot=True,
    ),
    PaperTable(
        "PKG-ADV, Table 1",
        [
            *(("timeml", "ACC"), ("mctaco", "F1MAC"), ("matres", "ACC"), ("matres", "F1MAC")),
            *(("tbdense", "F1MIC"), ("mavenere", "ACC"), ("mavenere", "F1MAC")),
        ],
        {
            "Standard": [81.46, 80.84, 72.88, 47.83, 62.02, 76.43, 31.68],
            "ALICE": [83.15, 82.59, 71.57, 47.02, 63.49, 77.06, 31.27],
            "PKG-ADV": [84.75, 83.01, 73.00, 49.93, 65.59, 78.09, 32.06],
            "Multi-task ALBERT-xxlarge (Kimura et al., 2022)": [81.10, 80.30, 77.20, _, _, _, _],
            "ChatGPT (Bian et al., 2023)": [_, 46.79, _, _, _, _, _],
            "ChatGPT, prompt (Chan et al., 2024)": [_, _, _, 35.00, 23.30, _, _],
            "ChatGPT, engineered prompt (Chan et al., 2024)": [_, _, _, 27.00, 47.90, _, _],
            "ChatGPT, in-context (Chan et al., 2024)": [_, _, _, 25.00, 44.90, _, _],
        },
        {"Standard": "none", "ALICE": "alice", "PKG-ADV": "pkg_adv"},
    ),
]


def comparable(task: str, rows: int | None, *, zero_shot: bool) -> dict[str, dict[str, float]]:
    """Each published system's scores by metric, if a test split of this size is the papers' own."""
    tables = [table for table in TABLES if table.zero_shot == zero_shot and rows and TEST_ROWS.get(task) == rows]
    found = {f"{table.title}: {system}": table.figures(system, task) for table in tables for system in table.rows}
    return {name: figures for name, figures in found.items() if figures}
