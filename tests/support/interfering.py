"""Making something happen in the middle of a run."""

from mt_dnn.training.step import TrainStep


def at_update(monkeypatch, number, action):
    update = TrainStep.update

    def interfering(self, task, records, step, *args, **options):
        if step == number:
            monkeypatch.setattr(TrainStep, "update", update)
            action()
        return update(self, task, records, step, *args, **options)

    monkeypatch.setattr(TrainStep, "update", interfering)
