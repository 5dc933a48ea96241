#!/bin/bash
# Runs in a guest: starts a one-node Slurm, and has it end jobs in each of its ways.
# Prints each job's output and files as "FILE NAME BASE64", and what was left as "LEFT WHAT".
set -u
grep -q TIMESYNC_GUEST=1 /proc/cmdline || exit 1
trap 'tail -n 30 /var/log/slurm*.log /scratch/*.{out,log}; systemctl poweroff --force' EXIT
exec 2>&1

export PATH=/opt/timesync/bin:/usr/sbin:/usr/bin HOME=/nonexistent
patience_s=60
run='timesync run --device sim:name=npu,hz=1e9 --output %q{SLURM_JOB_NAME}.cal --'

start_slurm() {
	# No package script has run, so the alternatives are missing.
	ln -s slurmstepd-wlm /usr/sbin/slurmstepd
	# The resolver answers Slurm only on a host with another address than 127.0.0.1.
	ip address add 127.0.0.2/8 dev lo
	hostname node
	echo '127.0.0.1 localhost node' >/etc/hosts
	mkdir -p /etc/slurm /etc/munge /run/munge /var/{lib,log}/munge /var/spool/slurm{ctld,d}
	echo CgroupPlugin=cgroup/v1 >/etc/slurm/cgroup.conf
	cat >/etc/slurm/slurm.conf <<-EOF
		ClusterName=test
		SlurmctldHost=node
		SlurmUser=root
		ProctrackType=proctrack/cgroup
		SelectType=select/cons_tres
		SelectTypeParameters=CR_CPU
		SlurmdParameters=config_overrides
		KillWait=10
		MessageTimeout=60
		StateSaveLocation=/var/spool/slurmctld
		SlurmctldLogFile=/var/log/slurmctld.log
		SlurmdLogFile=/var/log/slurmd.log
		NodeName=node CPUs=16
		PartitionName=all Nodes=node Default=YES
	EOF
	mungekey --create --force && munged --force && slurmctld-wlm && slurmd-wlm || exit
	await sh -c 'sinfo -h -o %t | grep -q idle'
}

await() {
	local deadline=$((SECONDS + patience_s))

	until "$@"; do
		((SECONDS < deadline)) || exit
		sleep 1
	done
}

as_user() {
	setpriv --reuid=nobody --regid=nogroup --clear-groups "$@"
}

# submit NAME SCRIPT [OPTION]...
submit() {
	printf '#!/bin/bash\n%s\n' "$2" | as_user sbatch --job-name="$1" --output="$1.out" "${@:3}"
	await grep -qs '^id ' "$1.log"
}

has_ended() {
	[[ -z $(squeue -h "$@") ]]
}

# Has the job make one more stamp, and then cancels it.
cancel() {
	echo >"$1.in"
	sleep 3
	as_user scancel --name="$1"
	await has_ended --name="$1"
}

mkdir -p /opt/timesync /scratch
tar -xf /test/archive.tar.gz -C /opt/timesync --strip-components=1
cp /test/stamping-job /opt/timesync/bin
cat >/opt/timesync/bin/job <<'EOF'
#!/bin/sh
mkfifo "$SLURM_JOB_NAME.in"
[ "$1" = at-once ] || exec <>"$SLURM_JOB_NAME.in"
# srun stops passing output on as soon as the job is cancelled.
exec stamping-job npu "$@" >"$SLURM_JOB_NAME.log"
EOF
chmod +x /opt/timesync/bin/job
chown nobody /scratch
cd /scratch || exit
start_slurm

submit time-limit "srun $run job" --time=1
submit finished "srun $run job at-once"
submit step-cancelled "srun $run job" && cancel step-cancelled
submit exec-cancelled "exec $run job" && cancel exec-cancelled
submit script-cancelled "$run job; echo after" && cancel script-cancelled
submit stubborn "srun $run job stubborn" && cancel stubborn
patience_s=180 await has_ended
submit next "$run job at-once"
await has_ended

rm -f ./*.in
for name in * .[!.]*; do
	[[ ! -e $name ]] || echo "FILE $name $(base64 -w 0 "$name")"
done
find /tmp /var/tmp /dev/shm -user nobody -printf 'LEFT %p\n'
ps -u nobody -o comm= | sed 's/^/LEFT /'
echo DONE
