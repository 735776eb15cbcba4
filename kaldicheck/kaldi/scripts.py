"""Facts about the scripts in Kaldi's steps/ and utils/."""

import os
import re
from collections.abc import Sequence

from kaldicheck.kaldi.programs import program_name

DATA_VALIDATOR, DATA_FIXER, RETRIER = "validate_data_dir.sh", "fix_data_dir.sh", "retry.pl"

# Not compiled here: `run` loads this module for every job.
_FIRST_PASS = r"/pre_ali\.\d+\.gz\b"
_REPORTS_OR_TIDIES = r"steps/(?:diagnostic|info|nnet3/report)/|(?:best_wer\.sh|remove_egs\.sh|summarize_\w+\.pl)$"
_IN_SPLIT = r"(?P<split>(?P<data>.+?)/+split\d+(?:utt|reco)?)/+\d+/+(?P<name>[^/]+)"
_SUPPLIED = (
    r"^(?:\./)?(?:conf/[^/]+|local/[^/]+\.(?:sh|pl|py)|path\.sh|cmd\.sh)$"
    r"|(?:^|/)data/[^/]+/(?:wav\.scp|text|utt2spk|segments|stm|glm|reco2file_and_channel|spk2gender)$"
    r"|dict[^/]*/(?:lexicon|silence_phones|nonsilence_phones|optional_silence)\.txt$"
)
_TRAINED = r"(?:^|/)(?:final\.(?:mdl|occs|ie|dubm|mat)|tree|extractor/[^/]+)$"
_MAKERS = {
    r"feats\.scp": "steps/make_mfcc.sh (or another feature script)",
    r"cmvn\.scp": "steps/compute_cmvn_stats.sh",
    r"vad\.scp": "steps/compute_vad_decision.sh",
    r"spk2utt": "utils/utt2spk_to_spk2utt.pl",
    r"utt2dur": "utils/data/get_utt2dur.sh",
    r"utt2num_frames": "utils/data/get_utt2num_frames.sh",
    r"reco2dur": "utils/data/get_reco2dur.sh",
    r"HCLG\.fst": "utils/mkgraph.sh",
    r"graph[^/]*/(?:words\.txt|num_pdfs|phones/silence\.csl)": "utils/mkgraph.sh (if it finds no HCLG.fst there)",
    r"G\.fst": "utils/format_lm.sh",
    r"G\.carpa": "utils/build_const_arpa_lm.sh",
    r"L(?:_disambig)?\.fst|oov\.(?:int|txt)|lang[^/]*/(?:topo|words\.txt|phones\.txt|phones/[^/]+)": (
        "utils/prepare_lang.sh"
    ),
    r"ali\.\d+\.gz": "steps/align_si.sh (or another alignment or training script)",
    r"lat\.\d+\.gz": "steps/decode.sh (but for lattices to train on, an alignment or denlats script)",
    r"final\.dubm": "steps/online/nnet2/train_diag_ubm.sh",
    r"raw_(?:mfcc|fbank|plp)_[^/]+\.\d+\.ark": "steps/make_mfcc.sh (or another feature script)",
    r"cmvn_[^/]+\.ark": "steps/compute_cmvn_stats.sh",
    r"final\.ie|extractor/(?:final\.mat|global_cmvn\.stats|splice_opts|online_cmvn\.conf)": (
        "steps/online/nnet2/train_ivector_extractor.sh"
    ),
    r"ivector_online\.scp|ivector_period": "steps/online/nnet2/extract_ivectors_online.sh",
    r"configs(?:/vars|/(?:init|ref|final)\.config)?": "steps/nnet3/xconfig_to_configs.py",
    r"final\.(?:mdl|occs|mat)|tree": "the training or alignment script of that directory",
}
# By the script that reads them. Lattices of a decoding would be taken as well, and would train a worse model.
_MAKERS_OF_TRAINING_LATTICES = {
    r"(?:^|/)chain2?/(?:train\.py|get_(?:raw_)?egs\.sh)$": "steps/align_fmllr_lats.sh or steps/nnet3/align_lats.sh",
    r"(?:^|/)nnet3/get_egs_discriminative\.sh$": "steps/nnet3/make_denlats.sh",
    r"(?:^|/)steps/train_(?:mmi|mmi_fmmi|mpe|smbr)\.sh$": "steps/make_denlats.sh",
}
_CHUNK_LENGTHS = {
    r"/(?:chain/train|nnet3/train(?:_raw)?_rnn)\.py$": "--egs.chunk-width",
    r"/nnet3/train(?:_raw)?_dnn\.py$": "--egs.frames-per-eg",
    r"/(?:nnet3|chain)/get_egs(?:_targets|_discriminative)?\.sh$": "--frames-per-eg",
    r"/chain2/get_raw_egs\.sh$": "--frames-per-chunk",
}


def uses_first_pass(argv: Sequence[str]) -> bool:
    """Whether this writes or reads the alignments that align_fmllr.sh and its like make only to estimate transforms.

    Their second pass starts again from all utterances.
    """
    return any(re.search(_FIRST_PASS, word) for word in argv)


def job_directory_of(word: str) -> str | None:
    """Scripts cut a table down to one job's share by the utt2spk that lies beside the job's features."""
    return word.removesuffix("utt2spk") if word.endswith("/utt2spk") else None


def source_patterns(file_name: str) -> list[str]:
    """The feature scripts delete each job's wav_NAME.N.scp as they end. Its lines are in data/NAME/wav.scp too."""
    import glob

    part = re.fullmatch(r"wav_(.+)\.\d+\.scp", file_name)
    return [f"data/{between}{glob.escape(part[1])}/wav.scp" for between in ("", "*/")] if part else []


def script_path(argv: Sequence[str]) -> str | None:
    """The file that an interpreter runs, as its caller named it."""
    program = program_name(argv)
    if not argv or program == argv[0].rpartition("/")[2]:
        return None
    return next((word for word in argv[1:] if os.path.basename(word) == program), None)


def script_arguments(argv: Sequence[str]) -> list[str]:
    script = script_path(argv)
    return list(argv[argv.index(script, 1) + 1 if script else 1 :])


def driver_option(argv: Sequence[str], name: str) -> str | None:
    """The last value that a Python driver was given for an option, after a space or an equals sign."""
    value = None
    for word, following in zip(argv, [*argv[1:], ""], strict=False):
        if word == name or word.startswith(f"{name}="):
            value = following if word == name else word.partition("=")[2]
    return value or None


def egs_directory(argv: Sequence[str]) -> str | None:
    """Where an nnet3 training driver takes its examples from."""
    directory = driver_option(argv, "--dir")
    return driver_option(argv, "--egs.dir") or (directory and os.path.join(directory, "egs"))


def chunk_length_option(script: str) -> str | None:
    """The option from which a script gives nnet3-get-egs and its like their --num-frames."""
    return next((option for pattern, option in _CHUNK_LENGTHS.items() if re.search(pattern, script)), None)


def only_reports_or_tidies(script: str) -> bool:
    """Whether no later step needs what this script does."""
    return bool(re.search(_REPORTS_OR_TIDIES, script))


def is_validator(program: str) -> bool:
    return program.startswith("validate_")


def split_source(path: str) -> tuple[str, str] | None:
    """For one job's share of a data directory's file: the whole file, and the directory of all shares."""
    match = re.fullmatch(_IN_SPLIT, path)
    return (f"{match['data']}/{match['name']}", match["split"]) if match else None


def maker_of(path: str) -> str | None:
    """The step that makes a file of this name."""
    return next((step for pattern, step in _MAKERS.items() if re.search(rf"(?:^|/)(?:{pattern})$", path)), None)


def maker_of_training_lattices(path: str, scripts: Sequence[str]) -> str | None:
    """The step that makes this file, if it holds lattices and one of the scripts that needed it trains on them."""
    makers = _MAKERS_OF_TRAINING_LATTICES.items() if re.search(r"(?:^|/)lat\.\d+\.gz$", path) else ()
    return next((step for pattern, step in makers for script in scripts if re.search(pattern, script)), None)


def is_kept_by_mkgraph(path: str) -> bool:
    """Whether mkgraph.sh keeps this in a lang directory, and makes it again only if it is missing, empty or old."""
    return bool(re.search(r"/tmp/(?:LG\.fst|CLG_\d+_\d+\.fst|ilabels_\d+_\d+)$", path))


def is_trained(path: str) -> bool:
    """Whether making this file again would give another model."""
    return bool(re.search(_TRAINED, path))


def is_supplied_by_user(path: str) -> bool:
    return bool(re.search(_SUPPLIED, path))
