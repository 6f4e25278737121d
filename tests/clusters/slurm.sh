# shellcheck shell=bash
# The cluster `xpflow` has two nodes of four cpus; the second has two gpus, which are only counted. Its partition
# `closed` starts nothing, and `urgent` pre-empts `main`. The cluster `annex` has one node. They share their accounting.
export SLURM_CONF=$HOME/xpflow.conf
mkdir -p controller/{xpflow,annex} spool/{a,b,c} munge database

# cluster NAME PORT: the rest of its configuration is on standard input.
cluster() {
    cat /dev/fd/3 - >"$1.conf" 3<<END
ClusterName=$1
SlurmctldHost=localhost(127.0.0.1)
SlurmctldPort=$2
SlurmUser=root
AuthInfo=socket=$HOME/munge/socket
AccountingStorageType=accounting_storage/slurmdbd
AccountingStorageHost=127.0.0.1
AccountingStoragePass=$HOME/munge/socket
AccountingStorageEnforce=limits
CommunicationParameters=NoCtldInAddrAny,NoInAddrAny
StateSaveLocation=$HOME/controller/$1
SlurmctldPidFile=$HOME/$1.pid
SlurmdSpoolDir=$HOME/spool/%n
SlurmdPidFile=$HOME/%n.pid
SlurmdParameters=config_overrides
ProctrackType=proctrack/linuxproc
SelectType=select/cons_tres
SelectTypeParameters=CR_CPU_Memory
SchedulerParameters=batch_sched_delay=0,sched_min_interval=0
PreemptType=preempt/partition_prio
PreemptMode=REQUEUE
DefMemPerCPU=50
GresTypes=gpu
MailProg=/bin/true
KillWait=5
END
}
node="NodeHostname=localhost NodeAddr=127.0.0.1 CPUs=4 RealMemory=2000"
cluster xpflow 6817 <<END
NodeName=a Port=6901 $node
NodeName=b Port=6902 $node Gres=gpu:2
PartitionName=main Nodes=ALL Default=YES MaxTime=60 State=UP
PartitionName=closed Nodes=ALL State=DOWN
PartitionName=urgent Nodes=ALL PriorityTier=2 State=UP
END
cluster annex 6827 <<END
NodeName=c Port=6903 $node
PartitionName=far Nodes=ALL Default=YES State=UP
END
echo CgroupPlugin=cgroup/v1 >cgroup.conf
printf 'NodeName=b Name=gpu File=%s\n' /dev/null /dev/zero >gres.conf
install -m 600 /dev/stdin slurmdbd.conf <<END
AuthInfo=socket=$HOME/munge/socket
DbdHost=localhost
SlurmUser=root
PidFile=$HOME/accounting.pid
StorageType=accounting_storage/mysql
StorageHost=127.0.0.1
END

database=(--no-defaults --datadir="$HOME/database" --innodb-log-file-size=8M --innodb-flush-log-at-trx-commit=0 --debug-no-sync)
mariadb-install-db "${database[@]}" --skip-test-db >database.log 2>&1 || { cat database.log >&2; exit 1; }
daemon database mariadbd "${database[@]}" --user=root --socket="$HOME/database/socket" --bind-address=127.0.0.1 --skip-grant-tables
mungekey --create --keyfile munge/key
daemon munge munged --foreground --force --origin 127.0.0.1 --socket "$HOME/munge/socket" --key-file "$HOME/munge/key" \
    --pid-file "$HOME/munge/pid" --seed-file "$HOME/munge/seed"
wait_until test -S munge/socket
wait_until grep -q 'ready for connections' database.log
daemon accounting slurmdbd -D
wait_until sacctmgr --immediate add cluster xpflow annex
daemon xpflow slurmctld -D -c
daemon a slurmd -D -N a
daemon b slurmd -D -N b
SLURM_CONF=$HOME/annex.conf daemon annex slurmctld -D -c
SLURM_CONF=$HOME/annex.conf daemon c slurmd -D -N c

all_idle() {
    [ "$(sinfo --noheader --clusters all --partition main,far --states idle --Node --format %N | grep -cx '[abc]')" = 3 ]
}
wait_until all_idle
