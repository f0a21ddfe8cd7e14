#!/usr/bin/env bash
# A throwaway one-node SLURM on loopback, with two fake GPUs, for tests.
# Needs root and Debian; needs no systemd, cgroups or accounting database.
#   slurm-sandbox.sh install | start | stop
#   eval "$(slurm-sandbox.sh env)"     # point sbatch, squeue, ... at it
set -euo pipefail

D=${SLURM_SANDBOX_DIR:-${TMPDIR:-/tmp}/slurm-sandbox}
PORT=${SLURM_SANDBOX_PORT:-16817}   # slurmd takes PORT+1
export SLURM_CONF=$D/slurm.conf PATH=$PATH:/usr/sbin

die() { echo "slurm-sandbox: $*" >&2; exit 1; }

# True if the pid file names a live process started with this sandbox's folder.
alive() {
    local pid
    pid=$(cat "$D/$1.pid" 2>/dev/null) && grep -qaF "$D/" "/proc/$pid/cmdline" 2>/dev/null
}

wait_for() { for _ in $(seq 150); do "$@" && return; sleep 0.2; done; return 1; }
gone() { ! alive "$1"; }
node_up() { [[ $(timeout 5 sinfo -h -o %T 2>/dev/null) =~ ^(idle|mixed|allocated)$ ]]; }
queue_empty() { [[ -z $(timeout 5 squeue -h 2>/dev/null) ]]; }

launch() {
    alive "$1" && return
    setsid "$@" </dev/null >>"$D/log/$1.out" 2>&1 &
    echo $! >"$D/$1.pid"
}

do_install() {
    hash slurmctld slurmd sbatch munged 2>/dev/null && return
    apt-get update -qq
    DEBIAN_FRONTEND=noninteractive apt-get install -y -qq --no-install-recommends \
        slurmctld slurmd slurm-client munge
}

configure() {
    local host; host=$(hostname -s)
    # NoInAddrAny binds to whatever the host name resolves to.
    [[ $(getent ahostsv4 "$(hostname)" | head -1) == 127.* ]] ||
        die "$(hostname) does not resolve to loopback; not starting"
    [[ ! -e $D || ( -O $D && ! -L $D ) ]] || die "$D belongs to someone else"
    mkdir -p "$D"/{state,spool,log,bin,dev}
    chmod 755 "$D"
    [[ -f $D/munge.key ]] || (umask 077; head -c 128 /dev/urandom >"$D/munge.key")
    for i in 0 1; do [[ -e $D/dev/gpu$i ]] || mknod "$D/dev/gpu$i" c 1 3; done
    echo "Name=gpu Type=fake File=$D/dev/gpu[0-1] Flags=nvidia_gpu_env" >"$D/gres.conf"
    cat >"$SLURM_CONF" <<CONF
ClusterName=sandbox
SlurmctldHost=$host(127.0.0.1)
SlurmctldPort=$PORT
SlurmdPort=$((PORT + 1))
CommunicationParameters=NoCtldInAddrAny,NoInAddrAny
SlurmUser=root
AuthInfo=socket=$D/munge.sock
StateSaveLocation=$D/state
SlurmdSpoolDir=$D/spool
SlurmctldPidFile=$D/state/slurmctld.pid
SlurmdPidFile=$D/state/slurmd.pid
SlurmctldLogFile=$D/log/slurmctld.log
SlurmdLogFile=$D/log/slurmd.log
MailProg=/bin/true
ProctrackType=proctrack/linuxproc
TaskPlugin=task/none
TaskProlog=$D/bin/prolog
SelectType=select/cons_tres
SelectTypeParameters=CR_Core_Memory
SchedulerParameters=batch_sched_delay=0
SlurmdParameters=config_overrides
ReturnToService=2
KillWait=5
MinJobAge=3600
GresTypes=gpu
NodeName=$host NodeAddr=127.0.0.1 CPUs=8 RealMemory=64000 Gres=gpu:fake:2
PartitionName=cpu Nodes=ALL Default=YES DefMemPerCPU=500
PartitionName=gpu Nodes=ALL DefMemPerCPU=500 MaxTime=24:00:00
CONF
    # Snakemake's jobstep plugin drops SLURM_CONF before it calls srun.
    printf '#!/bin/sh\nSLURM_CONF=%q exec /usr/bin/srun "$@"\n' "$SLURM_CONF" >"$D/bin/srun"
    # SLURM applies the lines of job.env to every job. brewlens would stop at a GPU it cannot use.
    echo "export BREWLENS_PRETEND_GPUS=1" >"$D/job.env"
    printf '#!/bin/sh\nexec /bin/cat %q\n' "$D/job.env" >"$D/bin/prolog"
    chmod +x "$D/bin/srun" "$D/bin/prolog"
}

do_start() {
    hash slurmctld slurmd munged 2>/dev/null || die "run '$0 install' first"
    alive slurmctld || alive slurmd || configure
    launch munged -F --socket="$D/munge.sock" --key-file="$D/munge.key" \
        --pid-file="$D/state/munged.pid" --seed-file="$D/state/munged.seed" --origin=127.0.0.1
    wait_for test -S "$D/munge.sock" || die "munged did not start; see $D/log"
    launch slurmctld -D -c -f "$SLURM_CONF"
    launch slurmd -D -c -f "$SLURM_CONF"
    wait_for node_up_all || die "the node did not come up; see $D/log"
}
node_up_all() { alive slurmctld && alive slurmd && node_up; }

do_stop() {
    if alive slurmctld; then   # this sandbox's own jobs
        timeout 5 squeue -h -o %A | xargs -r scancel || true
        wait_for queue_empty || true
    fi
    for name in slurmd slurmctld munged; do
        if alive "$name"; then
            kill "$(cat "$D/$name.pid")"
            wait_for gone "$name" || kill -9 "$(cat "$D/$name.pid")"
        fi
        rm -f "$D/$name.pid"
    done
}

case ${1:-} in
    install | start | stop) "do_$1" ;;
    env) printf 'export SLURM_CONF=%q PATH=%q:"$PATH"\n' "$SLURM_CONF" "$D/bin" ;;
    *) die "usage: $0 install|start|stop|env" ;;
esac
