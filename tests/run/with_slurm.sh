#!/usr/bin/env bash
# Starts a one-node Slurm of its own on loopback, prints "ready", and stops it when stdin closes.
#   with_slurm.sh FOLDER      clients then need SLURM_CONF=FOLDER/slurm.conf
set -euo pipefail

folder=$1
host=$(hostname -s)
read -r controller_port node_port < <(python3 -c '
import socket
print(*[s.getsockname()[1] for s in [socket.create_server(("127.0.0.1", 0)) for _ in range(2)]])')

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
AuthInfo=socket=$folder/munge.socket,cred_expire=5
StateSaveLocation=$folder/state
SlurmdSpoolDir=$folder/spool
SlurmctldPidFile=$folder/slurmctld.pid
SlurmdPidFile=$folder/slurmd.pid
ProctrackType=proctrack/pgid
TaskPlugin=task/none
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

daemons=()
stop() {
  timeout 10 scancel --partition=all || true
  kill "${daemons[@]}" || true
  wait
}
trap stop EXIT

wait_until() {
  for _ in $(seq 100); do
    if "$@"; then return; fi
    sleep 0.2
  done
  return 1
}
node_is_idle() { [[ $(timeout 2 sinfo --noheader --format=%t) == idle ]]; }

# --force lets the socket live in a private temporary folder.
munged --foreground --force --socket="$folder/munge.socket" --key-file="$folder/munge.key" \
  --pid-file="$folder/munge.pid" --seed-file="$folder/munge.seed" >&2 &
daemons+=($!)
wait_until test -S "$folder/munge.socket"
slurmctld -D -i >&2 &
daemons+=($!)
slurmd -D -N node >&2 &
daemons+=($!)
wait_until node_is_idle

echo ready
cat >/dev/null
