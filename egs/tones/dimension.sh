#!/usr/bin/env bash
# Prints the feature dimension. SIGPIPE is ignored, as it is under Python 2 and some schedulers.
trap '' PIPE
feat-to-dim 'ark:copy-feats scp:data/feats.scp ark:- | add-deltas ark:- ark:- |' -
