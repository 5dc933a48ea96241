#!/bin/bash
# Usage: demo.sh BUILD_DIR   Shows a private daemon and a repair, and leaves nothing behind.
set -euo pipefail

build_dir=$(realpath "$1")
hz=1000000000 ppm=20 drift_ppb=10

scratch=$(mktemp -d)
export TIMESYNC_RUNTIME_DIR=$scratch/run

"$build_dir/daemon/accel-timesyncd" --config /dev/null --store "$scratch/timesync.db" \
	--device host --device "sim:name=sim,hz=$hz,ppm=$ppm,drift=$drift_ppb" 2>"$scratch/log" &
daemon=$!

finish() {
	local status=$?

	kill "$daemon" 2>/dev/null || true
	wait "$daemon" || status=1
	((status == 0)) || cat "$scratch/log" >&2
	rm -r "$scratch"
	exit "$status"
}
trap finish EXIT

timesync() {
	printf '\n$ timesync %s\n' "$*" >&2
	"$build_dir/cli/timesync" "$@"
}

# What a profiler might write for a GPU whose clock is 130 us behind and gains 29 ppm.
write_faulty_trace() {
	awk 'function event(category, name, pid, start, end, id) {
		printf "{\"ph\": \"X\", \"cat\": \"%s\", \"name\": \"%s\", \"pid\": %d, \"tid\": 7, ", category, name, pid
		printf "\"ts\": %.3f, \"dur\": %.3f, \"args\": {\"correlation\": %d}},\n", start, end - start, id
	}
	function gpu(us) { return us - 130 + us * 29e-6 }
	BEGIN {
		print "["
		for (id = 1; id < 600; id += 2) {
			us += 5000 + 10000 * rand()
			start = us + 4 + 8 * rand()
			event("cuda_runtime", "cudaLaunchKernel", 4000, us, us + 3.5, id)
			event("kernel", "gemm", 0, gpu(start), gpu(start + 900), id)
			event("cuda_runtime", "cudaDeviceSynchronize", 4000, us + 20, start + 903 + 8 * rand(), id + 1)
		}
		print "{\"ph\": \"M\", \"name\": \"process_labels\", \"pid\": 0, \"args\": {\"labels\": \"GPU 0\"}}]"
	}'
}

until [[ -S $TIMESYNC_RUNTIME_DIR/socket ]]; do
	kill -0 "$daemon" 2>/dev/null
	sleep 0.05
done

cat <<EOF

A private daemon tracks this machine's counter, and a simulated device that runs
$ppm ppm fast and drifts. Below are live conversions, in ns. "Single anchor" is the
error of the usual method: one reading every 7 s, and the nominal rate.

EOF
"$build_dir/examples/demo/compare" "$hz" "$ppm" "$drift_ppb"

timesync status
id=$(timesync id)
echo "$id"
timesync id "$id"
timesync history --device sim --limit 5

# A build without a JSON library has no trace commands.
"$build_dir/cli/timesync" trace --help >/dev/null 2>&1 || exit 0
cat <<EOF

A profiler's trace is mended with no daemon. In this generated one the GPU's clock
starts 130 us behind the host's, and gains 29 ppm.
EOF
cd "$scratch"
write_faulty_trace >trace.json
timesync trace check trace.json || (($? == 1))
timesync trace repair --output mended.json trace.json
timesync trace check mended.json
