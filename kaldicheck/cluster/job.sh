# Sourced on the node by the shell that would have run the job: job.sh FUNCTION PYTHON SETTING...
# It replaces that shell with kaldicheck, which runs FUNCTION's body in a bash that has the same options, functions
# and variables. If it returns instead, the job runs without supervision.

_kaldicheck_script() {
  local _kc_name _kc_body _kc_functions _kc_exported _kc_separators=${IFS-$' \t\n'} IFS=$' \t\n:'
  _kc_body=$(declare -f "$1")
  _kc_functions=$(unset -f "$1" _kaldicheck_script; declare -f)
  _kc_exported=$(compgen -e)
  _kc_exported=" ${_kc_exported//$'\n'/ } "
  echo "set +p"
  for _kc_name in $BASHOPTS; do echo "shopt -s $_kc_name"; done
  # path.sh may have set variables without exporting them, and a file that the job sources may use any.
  for _kc_name in $(compgen -v); do
    case $_kc_name in
      _ | _kc_* | _kaldicheck_* | IFS | BASH | BASHOPTS | BASHPID | BASH_* | COMP_* | EPOCH* | DIRSTACK | EUID) ;;
      FUNCNAME | GROUPS | HISTCMD | LINENO | PIPESTATUS | PPID | RANDOM | SECONDS | SHELLOPTS | SHLVL | SRANDOM | UID) ;;
      *) [[ $_kc_exported == *" $_kc_name "* ]] || declare -p "$_kc_name" ;;
    esac
  done
  printf 'IFS=%q\n%s\n' "$_kc_separators" "$_kc_functions"
  if [[ -o errtrace ]]; then trap -p ERR; fi
  for _kc_name in $2; do echo "set -o $_kc_name"; done
  printf '%s\n' "${_kc_body#*$'\n'}"
}

# The options are read out here: a command substitution turns errexit off.
_kaldicheck_options=$SHELLOPTS
_kaldicheck_text=$(set +eu; _kaldicheck_script "$1" "$_kaldicheck_options")
# One argument may hold 128 KiB.
if (LC_ALL=C; [ ${#_kaldicheck_text} -lt 130000 ]) && "$2" -E -S -c '' 2> /dev/null < /dev/null; then
  exec "$2" -E "${BASH_SOURCE[0]%/*}/../cli/node_start.py" "$BASH" "$_kaldicheck_text" "$0" "${@:3}"
fi
