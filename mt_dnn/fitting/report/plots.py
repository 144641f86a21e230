"""The report's plots, each as an SVG."""

import matplotlib
import numpy as np
from matplotlib.figure import Figure
from matplotlib.ticker import PercentFormatter

from mt_dnn.fitting.report.findings import ACCURACIES, confidences
from mt_dnn.inference.held_out import HeldOut
from mt_dnn.study.report.plots import STYLE, as_svg

BINS, FEWEST_IN_A_BIN = 8, 15


@matplotlib.rc_context(STYLE)
def confidence_plot(held_out: HeldOut) -> str:
    confidence, right = confidences(held_out)
    order = np.argsort(-confidence, kind="stable")
    figure = Figure((9, 3.6), layout="constrained")
    calibration, coverage = figure.subplots(1, 2)

    bins = np.array_split(order, min(max(len(order) // FEWEST_IN_A_BIN, 1), BINS))
    calibration.plot([0, 1], [0, 1], ":", color="grey")
    calibration.plot([confidence[x].mean() for x in bins], [right[x].mean() for x in bins], "o-", clip_on=False)
    calibration.set(title="Calibration: on the dotted line, confidence is accuracy", xlabel="confidence", ylim=(0, 1))

    answered = np.arange(1, len(order) + 1)
    steady = answered >= min(FEWEST_IN_A_BIN, len(order) // 2)
    coverage.plot((answered / len(order))[steady], (np.cumsum(right[order]) / answered)[steady], clip_on=False)
    for accuracy in ACCURACIES:
        coverage.axhline(accuracy, linestyle=":", color="grey")
    coverage.set(title="Accuracy when only the surest rows are answered", xlabel="share of the rows answered")
    coverage.set_ylim(top=1)
    for axes in (calibration, coverage):
        axes.set(xlim=(0, 1), ylabel="accuracy")
        axes.xaxis.set_major_formatter(PercentFormatter(1))
        axes.yaxis.set_major_formatter(PercentFormatter(1, decimals=0))
    return as_svg(figure)


@matplotlib.rc_context(STYLE)
def values_plot(held_out: HeldOut) -> str:
    figure = Figure((4.8, 4), layout="constrained")
    axes = figure.subplots()
    axes.axline((held_out.gold[0], held_out.gold[0]), slope=1, linestyle=":", color="grey")
    axes.scatter(held_out.gold, [answer.guess for answer in held_out.answers], s=9, alpha=0.5, linewidths=0)
    axes.set(title="On the dotted line, the prediction is right", xlabel="label", ylabel="prediction")
    return as_svg(figure)
