"""The kind of an argument, from the C++ type that it is read into and the name of its variable."""

import re

# The first rule holds whose patterns are found in the types and in the name. Types are joined by spaces.
_RULES = [
    (r"AmNnetSimple", "", "nnet3-am"),
    (r"AmNnet\b", "", "nnet2-am"),
    (r"MapAmDiagGmm|BasisFmllrEstimate|Regtree\w*Gmm(?:Reader|Writer)", "", "other"),
    (r"Acc(?!ess)|Stats|Clusterable|Estimate", "", "stats"),
    (r"AmSgmm2", "", "sgmm"),
    (r"AmDiagGmm", "", "gmm"),
    (r"TransitionModel.*\bNnet\b", "", "nnet3-am"),
    (r"TransitionModel", "", "transitions"),
    (r"\bNnet\b", "", "nnet"),
    (r"ContextDependency", "", "tree"),
    (r"HmmTopology", "", "topology"),
    (r"ConstArpaLm", "", "const-arpa"),
    (r"IvectorExtractor\b", "", "ivector-extractor"),
    (r"DiagGmm", "", "diag-ubm"),
    (r"FullGmm", "", "full-ubm"),
    (r"Plda", "", "plda"),
    (r"SymbolTable", "", "symbols"),
    (r"WordBoundaryInfo", "", "word-boundary"),
    (r"ChainExample", "", "chain-egs"),
    (r"Discriminative\w*Example", "", "discriminative-egs"),
    (r"RnnlmExample", "", "rnnlm-egs"),
    (r"NnetExample", "", "egs"),
    (r"Supervision", "", "supervision"),
    (r"Lattice", "", "lattices"),
    (r"Gau(?:ss)?Post", "", "gauss-posteriors"),
    (r"Posterior", "", "posteriors"),
    (r"Wave", "", "wav"),
    (r"Fst", r"^lex", "lexicon-fst"),
    (r"Fst", r"den", "den-fst"),
    (r"Fst", r"lm_|^grammar|^g_", "grammar-fst"),
    (r"Fst", "", "fst"),
    (r"Matrix", r"cmvn|global_stats", "cmvn"),
    (r"Matrix|Vector", r"ivector", "ivectors"),
    (r"Matrix", r"transform(?!ed)|trans_|(?<!p)lda|mllt|fmllr|xform", "transform"),
    (r"Matrix", r"like|logprob", "loglikes"),
    (r"Matrix", r"feat", "features"),
    (r"Matrix", "", "matrix"),
    (r"Int32VectorVector", r"gselect", "gselect"),
    (r"Int32VectorVector|PairVector", "", "other"),
    (r"Int32Vector", r"ali", "alignments"),
    (r"Int32Vector", r"transcript|words|^ref", "transcripts"),
    (r"Int32Vector", "", "int-vector"),
    (r"TokenVector", r"spk2utt|reco2utt", "spk2utt"),
    (r"Token", r"utt2spk", "utt2spk"),
    (r"Token", "", "text"),
    (r"Vector", r"vad", "vad"),
    (r"Vector", "", "vector"),
    (r"(?:Float|Double|Int32|Bool)(?:Reader|Writer)", "", "number"),
    (r"Config", "", "config"),
    (r"Integers", "", "integers"),
    ("", r"^tree_(?:out_)?filename", "tree"),
    ("", r"feature_transform", "nnet"),
    ("", r"syms|symtab", "symbols"),
    ("", r"segments", "segments"),
    ("", r"config", "config"),
    ("", r"arpa_rx", "arpa"),
    ("", r"accs?_|stats", "stats"),
    ("", r"ctm|trials|scores|text|sentences|lexicon", "text"),
]


def kind_of(types: str, name: str, program: str, directory: str) -> str:
    kind = next((kind for typed, named, kind in _RULES if re.search(typed, types) and re.search(named, name)), "other")
    if kind == "nnet":  # three families give this name to their networks
        return {"nnetbin": "nnet1", "nnet2bin": "nnet2-raw"}.get(directory, "nnet3-raw")
    if kind == "egs":
        return "nnet2-egs" if directory == "nnet2bin" else "nnet3-egs"
    if kind == "fst" and re.search(r"latgen|decode|online|batched-wav|-compiled", program):
        return "graph"
    if kind == "features" and program.endswith(("-mapped", "-mapped-parallel")):
        return "loglikes"
    if kind == "matrix" and directory in ("featbin", "cudafeatbin") and not re.search(r"mat|stats", name):
        return "features"
    return kind
