"""Kaldi's entries, gathered from the modules for each subject.

A message that only hints at a wrong file has the role "input", so that the files are looked at before it is believed.
"""

from kaldicheck.logs.messages import (
    kaldi_features,
    kaldi_general,
    kaldi_gmm,
    kaldi_graphs,
    kaldi_io,
    kaldi_ivectors,
    kaldi_nnet3,
    kaldi_values,
)

# Kaldi never prints these as warnings, of which a healthy job has many.
ERRORS = [
    *kaldi_features.ENTRIES,
    *kaldi_gmm.ENTRIES,
    *kaldi_graphs.ENTRIES,
    *kaldi_ivectors.ENTRIES,
    *kaldi_nnet3.ENTRIES,
]
ENTRIES = [*ERRORS, *kaldi_io.ENTRIES, *kaldi_values.ENTRIES]
# Any program might use these words, so they count only under Kaldi's heading of an error, and after all else.
GENERAL_ERRORS = kaldi_general.ENTRIES
