"""A trainer's NaN, and a transcript that only has the same words."""

import pytest

from kaldicheck.logs.python.training import TrainingReader


def diverges(line):
    reader = TrainingReader()
    for _ in range(6):
        reader.take(line)
    return reader.divergence() is not None


@pytest.mark.parametrize(
    "line",
    [
        "Epoch 3 batch 61 loss nan lr 0.001",
        "INFO step 3 train loss nan val loss nan acc nan grad norm nan",
        "12 loss nan",
        "loss nan",
        "rank0 current training loss nan elapsed 3s",
        "Epoch 1, batch 50, loss[loss=nan, simple_loss=nan, over 7000 frames]",
        "1epoch:train:1-100batch: iter_time=0.01, loss_ctc=nan, loss=nan, acc=0.1",
        "{'loss': nan, 'learning_rate': 0.001, 'epoch': 0.5}",
        "the loss is nan for this minibatch again",
        "loss: nan text: weight",
        "Got loss nan, stopping",
    ],
)
def test_a_trainers_line(line):
    assert diverges(line)


@pytest.mark.parametrize(
    "line",
    [
        "INFO utt1 ref: for weight loss nan bread is out",
        "batch 3 HYP: LOSS NAN",
        '{"key": "utt1", "pred_text": "the loss nan"}',
        "utt1 for weight loss nan bread is out",
        "spk1-003 MY GREAT LOSS NAN",
        "utt1 stop the weight loss nan bread",
        "utt1 hypo: they gave up as the loss was nan",
    ],
)
def test_a_transcript(line):
    assert not diverges(line)
