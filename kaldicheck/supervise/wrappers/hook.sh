# Every bash of the command reads this as BASH_ENV. Scripts source path.sh again and again, so after each sourced file
# it sees to it that every directory on PATH comes right after its mirror of wrappers.
# _kaldicheck_root, and _kaldicheck_users_file for the user's own BASH_ENV, are set above.

if [[ $_kaldicheck_users_file ]]; then
  eval "_kaldicheck_users_file=\"$_kaldicheck_users_file\"" # bash expands the name
  if [[ -r $_kaldicheck_users_file ]]; then . "$_kaldicheck_users_file"; fi
fi

_kaldicheck_fix_path() {
  local rest=${PATH-}: entry fixed= entries=() unknown=()
  while [[ $rest ]]; do
    entry=${rest%%:*} rest=${rest#*:}
    [[ $entry == "$_kaldicheck_root"/* ]] && continue
    entries+=("$entry")
    if [[ $entry == /* && -d $entry && ! -e $_kaldicheck_root/m$entry/_seen ]]; then unknown+=("$entry"); fi
  done
  if [[ ${unknown[0]-} ]]; then "$_kaldicheck_root/wrapper" "${unknown[@]}" < /dev/null || :; fi
  for entry in ${entries[@]+"${entries[@]}"}; do
    if [[ $entry == /* && -d $_kaldicheck_root/m$entry/_ ]]; then fixed+=$_kaldicheck_root/m$entry/_:; fi
    fixed+=$entry:
  done
  if [[ ${PATH+set} ]] && (PATH=); then PATH=${fixed%:}; fi # the trial fails if it is read-only
  _kaldicheck_path=${PATH-}
}

shopt -s checkhash # a background job may outlive the wrappers
_kaldicheck_path=
# The last word keeps $_, and the redirection keeps this out of `set -x`.
trap '{ [[ ${PATH-} == "$_kaldicheck_path" ]] || _kaldicheck_fix_path "$_"; } 2> /dev/null' RETURN
# A script may also set PATH itself, near its start. A trap on every command would slow its loops, so this one ends.
_kaldicheck_looks=100
trap '{ [[ ${PATH-} == "$_kaldicheck_path" ]] || _kaldicheck_fix_path "$_"
  ((--_kaldicheck_looks > 0)) || { _kaldicheck_last=$_; trap - DEBUG; : "$_kaldicheck_last"; }; } 2> /dev/null' DEBUG
