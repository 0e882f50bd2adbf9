#!/usr/bin/env bash
# Starts a one-node Slurm of its own on loopback, prints "ready", and stops it when stdin closes.
#   with_slurm.sh FOLDER      clients then need SLURM_CONF=FOLDER/slurm.conf
set -euo pipefail

folder=$1
host=$(hostname -s)
read -r controller_port node_port < <(python3 -c '
import socket
print(*[s.getsockname()[1] for s in [socket.create_server(("127.0.0.1", 0)) for _ in range(2)]])')

# munged wants its socket where every user can reach it, and a test's folder is private.
sockets=$(mktemp -d /tmp/kernelgate-munge.XXXXXX)
trap 'rm -r -- "$sockets"' EXIT
chmod 755 "$sockets"

mkdir -p "$folder/state" "$folder/spool"
(umask 077 && head -c 1024 /dev/urandom >"$folder/munge.key")
export SLURM_CONF=$folder/slurm.conf
cat >"$SLURM_CONF" <<CONF
ClusterName=test
SlurmctldHost=$host(127.0.0.1)
SlurmctldPort=$controller_port
SlurmdPort=$node_port
CommunicationParameters=NoCtldInAddrAny,NoInAddrAny
SlurmUser=root
AuthInfo=socket=$sockets/munge,cred_expire=5
StateSaveLocation=$folder/state
SlurmdSpoolDir=$folder/spool
SlurmctldPidFile=$folder/slurmctld.pid
SlurmdPidFile=$folder/slurmd.pid
ProctrackType=proctrack/pgid
TaskPlugin=task/none
JobAcctGatherType=jobacct_gather/none
MpiDefault=none
MailProg=/bin/true
SelectType=select/cons_tres
SelectTypeParameters=CR_CPU
SchedulerParameters=sched_interval=1,batch_sched_delay=0
SlurmdParameters=config_overrides
ReturnToService=2
KillWait=1
NodeName=node NodeHostname=$host NodeAddr=127.0.0.1 CPUs=2
PartitionName=all Nodes=node Default=YES State=UP
CONF

wait_until() {
  for _ in $(seq 100); do
    if "$@"; then return; fi
    sleep 0.2
  done
  return 1
}
node_is_idle() { [[ $(timeout 2 sinfo --noheader --format=%t) == idle ]]; }
queue_is_empty() { [[ -z $(timeout 2 squeue --noheader) ]]; }

daemons=() # the last started comes first
stop() {
  if timeout 10 scancel --partition=all; then wait_until queue_is_empty || true; fi
  for daemon in "${daemons[@]}"; do
    if kill "$daemon"; then wait "$daemon" || true; fi
  done
  rm -r -- "$sockets"
}
trap stop EXIT

start() {
  "$@" >&2 &
  daemons=($! "${daemons[@]}")
}
start munged --foreground --socket="$sockets/munge" --key-file="$folder/munge.key" \
  --pid-file="$folder/munge.pid" --seed-file="$folder/munge.seed"
wait_until test -S "$sockets/munge"
start slurmctld -D
start slurmd -D -N node
wait_until node_is_idle

echo ready
cat >/dev/null
