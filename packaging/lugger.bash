# Bash completion for lugger(1). Commands, flags and the kinds of their values come from --help.
# shellcheck shell=bash
# shellcheck disable=SC2034,SC2154 # bash-completion reads and sets these variables.

# Prints the name of the value that flag $2 takes according to help text $1, such as FILE.
_lugger_value_of() {
  local pattern=$'\n'" +($2, --[a-z-]+|(-[a-zA-Z], )?$2) ([A-Z[][^a-z ]*)( |"$'\n'")"
  [[ $2 =~ ^--?[a-zA-Z][a-z-]*$ && $1 =~ $pattern ]] && echo "${BASH_REMATCH[3]}"
}

_lugger_offer() {
  mapfile -t COMPREPLY < <(compgen -W "$*" -- "$cur")
}

_lugger() {
  local cur prev words cword split help i
  _init_completion -s || return

  if ((cword == 1)) || [[ $cword == 2 && $prev == help ]]; then
    _lugger_offer "$("$1" --help | sed -n '/^Commands:/,/^$/s/^  \([a-z]*\).*/\1/p')" --help --version
    return
  fi
  help=$("$1" "${words[1]}" --help 2>/dev/null) || return

  # From the first operand on, the line is another program's.
  for ((i = 2; i <= cword; i++)); do
    if [[ ${words[i]} == -- ]] && ((i < cword)); then
      _command_offset $((i + 1 + COMP_CWORD - cword))
      return
    elif [[ ${words[i]} != -* && ${help%%$'\n'*} == *PROGRAM* ]]; then
      _command_offset $((i + COMP_CWORD - cword))
      return
    elif [[ $(_lugger_value_of "$help" "${words[i]}") ]]; then
      ((i++))
    fi
  done

  case $prev:$(_lugger_value_of "$help" "$prev") in
  --interface:*) _available_interfaces ;;
  --provider:* | -p:*) _lugger_offer psm2 psm3 verbs tcp ;;
  *:*FILE* | *:PATH) _filedir ;;
  *:?*) ;;
  *) [[ $cur && $cur != -* ]] && _filedir && return
    _lugger_offer "$(sed -n 's/^ *\(-., \)\?\(--[a-z][a-z-]*\).*/\2/p' <<<"$help")" ;;
  esac
}

complete -F _lugger lugger
