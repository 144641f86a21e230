#!/usr/bin/env bash
# Run a command beside a one-node Slurm of its own, as root: tests/slurm/with_slurm.sh pytest tests/slurm
# It all runs in new namespaces. So the only network is a loopback, and the daemons end with the command.
set -euo pipefail
if [ $$ != 1 ]; then
  exec unshare --net --uts --pid --fork --kill-child --mount-proc "$0" "$@"
fi
hostname localhost
ip link set lo up
ip address add 127.0.0.2/8 dev lo  # or getaddrinfo takes IPv4 for absent

state=$(mktemp -d)
trap 'rm -rf "$state"' EXIT
export SLURM_CONF=$state/slurm.conf MT_DNN_TEST_SLURM=1
cat > "$SLURM_CONF" <<END
ClusterName=test
SlurmctldHost=localhost
SlurmUser=root
AuthInfo=socket=$state/munge.socket,cred_expire=10
StateSaveLocation=$state
SlurmdSpoolDir=$state
SlurmctldPidFile=$state/slurmctld.pid
SlurmdPidFile=$state/slurmd.pid
SlurmctldLogFile=$state/slurmctld.log
SlurmdLogFile=$state/slurmd.log
ProctrackType=proctrack/linuxproc
SelectType=select/cons_tres
SelectTypeParameters=CR_CPU
SchedulerParameters=sched_interval=2
SlurmdParameters=config_overrides
PreemptType=preempt/partition_prio
PreemptMode=REQUEUE
NodeName=localhost CPUs=4
PartitionName=main Nodes=ALL Default=YES
PartitionName=urgent Nodes=ALL PriorityTier=2
END
mungekey --create --keyfile "$state/munge.key"
munged --force --key-file "$state/munge.key" --socket "$state/munge.socket" --pid-file "$state/munged.pid" \
  --log-file "$state/munged.log" --seed-file "$state/munged.seed"
slurmctld
slurmd
timeout 60 srun --quiet true
"$@"
