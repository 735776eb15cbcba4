# Sourced on the node by the shell that would have run the job: job.sh FUNCTION PYTHON SETTING...
# It replaces that shell with kaldicheck, which runs FUNCTION's body in a bash that has the same options, functions
# and variables. If it returns instead, the job runs without supervision.

_kaldicheck_script() {
  local _kc_name _kc_body _kc_functions IFS=$' \t\n:'
  _kc_body=$(declare -f "$1")
  _kc_functions=$(unset -f "$1" _kaldicheck_script; declare -f)
  echo "set +p"
  for _kc_name in $BASHOPTS; do echo "shopt -s $_kc_name"; done
  # path.sh may have set variables without exporting them. Only those that are named are passed on.
  for _kc_name in $(compgen -v); do
    case $_kc_name in
      _ | _kc_* | IFS | BASH* | COMP_* | EPOCH* | DIRSTACK | EUID | FUNCNAME | GROUPS | HISTCMD | LINENO) ;;
      PIPESTATUS | PPID | RANDOM | SECONDS | SHELLOPTS | SHLVL | SRANDOM | UID) ;;
      *)
        if [[ $_kc_body$_kc_functions == *[\$\{]"$_kc_name"* ]]; then
          _kc_name=$(declare -p "$_kc_name")
          [[ $_kc_name == "declare -x "* ]] || printf '%s\n' "$_kc_name"
        fi
        ;;
    esac
  done
  printf '%s\n' "$_kc_functions"
  for _kc_name in $SHELLOPTS; do echo "set -o $_kc_name"; done
  printf '%s\n' "${_kc_body#*$'\n'}"
}

_kaldicheck_text=$(_kaldicheck_script "$1")
# One argument may hold 128 KiB.
if (LC_ALL=C; [ ${#_kaldicheck_text} -lt 130000 ]) && "$2" -E -S -c '' 2> /dev/null < /dev/null; then
  exec "$2" -E "${BASH_SOURCE[0]%/*}/../cli/node_start.py" "$BASH" "$_kaldicheck_text" "$0" "${@:3}"
fi
