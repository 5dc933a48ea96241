# Bash completion for timesync. Commands and options are read from --help, so they cannot go stale.
# shellcheck shell=bash

_timesync_offer() {
	mapfile -t COMPREPLY < <(compgen "$@" -- "$current")
}

_timesync_offer_paths() {
	compopt -o filenames 2>/dev/null
	_timesync_offer "$1"
}

_timesync_offer_devices() {
	local i origin=()

	for ((i = 2; i < COMP_CWORD; i++)); do
		case ${COMP_WORDS[i]} in
		--file | --runtime-dir)
			origin+=("${COMP_WORDS[i]}")
			[[ ${COMP_WORDS[i + 1]} == = ]] && i=$((i + 1))
			origin+=("${COMP_WORDS[i + 1]/#\~/$HOME}")
			;;
		esac
	done
	# compgen expands its word list, so only plain names may reach it.
	_timesync_offer -W "$(timeout 1 "$program" status --json "${origin[@]}" 2>/dev/null |
		sed -n 's/^ *"name": "\([[:alnum:]_.-]*\)",$/\1/p')"
}

_timesync_offer_value() {
	case $1 in
	"--device NAME") _timesync_offer_devices ;;
	*" FILE") _timesync_offer_paths -f ;;
	*" DIR") _timesync_offer_paths -d ;;
	*" TIME") _timesync_offer -W now ;;
	*"|"*) _timesync_offer -W "$(tr '|' ' ' <<<"${1#* }")" ;;
	esac
}

_timesync() {
	local program=${COMP_WORDS[0]/#\~/$HOME} command=("${COMP_WORDS[1]}") help option
	local current=${COMP_WORDS[COMP_CWORD]} previous=${COMP_WORDS[COMP_CWORD - 1]}

	COMPREPLY=()
	# Bash splits --option=value into three words.
	[[ $current == = ]] && current=
	[[ $previous == = ]] && previous=${COMP_WORDS[COMP_CWORD - 2]}

	if ((COMP_CWORD == 1)); then
		_timesync_offer -W "$("$program" --help | sed -n 's/^  \([a-z-]*\) .*/\1/p')"
		return
	fi
	if [[ ${command[0]} == trace ]]; then
		((COMP_CWORD == 2)) && _timesync_offer -W "check export merge repair retime" && return
		command+=("${COMP_WORDS[2]}")
	fi

	# One "--option" or "--option VALUE" on each line.
	help=$("$program" "${command[@]}" --help 2>/dev/null |
		sed -n 's/^  \(--[a-z-]*\( [^ ]\+\)\?\).*/\1/p')
	while read -r option; do
		if [[ $option == "$previous "* ]]; then
			_timesync_offer_value "$option"
			return
		fi
	done <<<"$help"

	if [[ $current == -* ]]; then
		_timesync_offer -W "$(cut -d ' ' -f 1 <<<"$help")"
	elif [[ ${command[0]} == release || ${command[0]} == resume ]]; then
		_timesync_offer_devices
	else
		_timesync_offer_paths -f
	fi
}

complete -F _timesync timesync
