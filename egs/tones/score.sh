#!/usr/bin/env bash
# Scores every frame with the model. As in Kaldi's own steps, a pipe's status is that of its last stage.
set -e
mkdir -p exp/log
(
  apply-cmvn --utt2spk=ark:data/utt2spk scp:data/cmvn.scp scp:data/feats.scp ark:- |
    add-deltas ark:- ark:- |
    gmm-compute-likes exp/0.mdl ark:- ark:exp/likes.ark
) 2> exp/log/score.log
echo "Scoring succeeded"
