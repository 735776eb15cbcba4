"""The programs that look words up in a symbol table, and exit 0 however many are unknown."""

TEXT_MAPPER = "sym2int.pl"  # with --map-oov
LM_COMPILER = "arpa2fst"
LM_MAPPER = "map_arpa_lm.pl"
WORD_MAPPERS = (TEXT_MAPPER, LM_COMPILER, LM_MAPPER)
