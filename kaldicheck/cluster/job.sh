# Sourced on the node by the shell that would have run the job: job.sh FUNCTION PYTHON SETTING...
# It replaces that shell with kaldicheck, which runs FUNCTION's body in a bash that has the same options, functions
# and variables. If it returns instead, the job runs without supervision.

# _kaldicheck_describe FUNCTION OPTIONS: the commands that give a new bash this one's state.
_kaldicheck_describe() {
  local _kc_name _kc_functions _kc_exported _kc_separators=${IFS-$' \t\n'} IFS=$' \t\n:' || return
  _kc_functions=$(unset -f "$1" _kaldicheck_describe _kaldicheck_start; declare -f)
  _kc_exported=$(compgen -e)
  _kc_exported=" ${_kc_exported//$'\n'/ } "
  builtin echo "unset _kaldicheck_state; set +p +B +h; SHLVL=$SHLVL"
  for _kc_name in $(compgen -A shopt); do
    [[ $_kc_name == *_shell || $_kc_name == compat* ]] || shopt -p "$_kc_name"
  done
  # path.sh may have set variables without exporting them, and a file that the job sources may use any.
  for _kc_name in $(compgen -v); do
    case $_kc_name in
      _ | _kc_* | _kaldicheck_* | IFS | BASH | BASHOPTS | BASHPID | BASH_* | COMP_* | EPOCH* | DIRSTACK | EUID) ;;
      FUNCNAME | GROUPS | HISTCMD | LINENO | PIPESTATUS | PPID | RANDOM | SECONDS | SHELLOPTS | SHLVL | SRANDOM | UID) ;;
      *) [[ $_kc_exported == *" $_kc_name "* ]] || declare -p "$_kc_name" ;;
    esac
  done
  builtin printf 'IFS=%q\n%s\n' "$_kc_separators" "$_kc_functions"
  if [[ -o errtrace ]]; then trap -p ERR; fi
  builtin printf 'set'
  for _kc_name in $2; do builtin printf ' -o %s' "$_kc_name"; done
}

# _kaldicheck_start OPTIONS FUNCTION PYTHON SETTING...: sets _kaldicheck_words if kaldicheck can take over.
_kaldicheck_start() {
  local _kc_body _kc_line
  _kc_body=$(declare -f "$2")
  _kaldicheck_state=$(set +eu; _kaldicheck_describe "$2" "$1") || return 0
  # One argument or variable may hold 128 KiB.
  (LC_ALL=C; ((${#_kaldicheck_state} < 130000 && ${#_kc_body} < 130000))) && "$3" -E -S -c '' < /dev/null || return 0
  export _kaldicheck_state # not an argument, which `ps` would show to everyone
  # Python cannot tell whether SIGPIPE was ignored before it ignored it itself.
  while IFS= read -r _kc_line && [[ $_kc_line != SigIgn:* ]]; do :; done < /proc/self/status || _kc_line=
  export _KALDICHECK_IGNORED=${_kc_line#*:}
  export -nf "$2" _kaldicheck_describe _kaldicheck_start
  _kaldicheck_words=("$3" -E "${BASH_SOURCE[0]%/*}/../cli/node_start.py" "$BASH")
  _kaldicheck_words+=('eval "$_kaldicheck_state"'$'\n'"${_kc_body#*$'\n'}" "$0" "${@:4}")
  set +x
}

# The options are read out here, since a command substitution turns errexit off. The redirection is for `set -x`.
{ _kaldicheck_start "$SHELLOPTS" "$@"; } 2> /dev/null
if [[ ${_kaldicheck_words-} ]]; then exec "${_kaldicheck_words[@]}"; fi
export -n _kaldicheck_state
