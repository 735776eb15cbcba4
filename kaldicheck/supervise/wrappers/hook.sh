# Every bash of the command reads this as BASH_ENV. Scripts source path.sh again and again, so before each command
# it sees to it that every directory on PATH comes right after its mirror of wrappers.
# _kaldicheck_root, and _kaldicheck_users_file for the user's own BASH_ENV, are set above.

if [[ $_kaldicheck_users_file ]]; then
  eval "_kaldicheck_users_file=\"$_kaldicheck_users_file\"" # bash expands the name
  if [[ -r $_kaldicheck_users_file ]]; then . "$_kaldicheck_users_file"; fi
fi

_kaldicheck_mend() {
  local rest=${PATH-}: entry mended= entries=() unknown=()
  while [[ $rest ]]; do
    entry=${rest%%:*} rest=${rest#*:}
    [[ $entry == "$_kaldicheck_root"/* ]] && continue
    entries+=("$entry")
    if [[ $entry == /* && -d $entry && ! -e $_kaldicheck_root/m$entry/_seen ]]; then unknown+=("$entry"); fi
  done
  if [[ ${unknown[0]-} ]]; then "$_kaldicheck_root/wrapper" "${unknown[@]}" < /dev/null || :; fi
  for entry in ${entries[@]+"${entries[@]}"}; do
    if [[ $entry == /* && -d $_kaldicheck_root/m$entry/_ ]]; then mended+=$_kaldicheck_root/m$entry/_:; fi
    mended+=$entry:
  done
  if [[ ${PATH+set} ]]; then PATH=${mended%:}; fi
  _kaldicheck_path=${PATH-}
}

shopt -s checkhash # a background job may outlive the wrappers
_kaldicheck_path=
# The last word keeps $_, and the redirection keeps this out of `set -x`.
trap '{ [[ ${PATH-} == "$_kaldicheck_path" ]] || _kaldicheck_mend "$_"; } 2> /dev/null' DEBUG
