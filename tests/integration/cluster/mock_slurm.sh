#!/bin/bash
# Mock of the Slurm command that it is named after. Jobs run on this machine, with their state in $HOME/jobs.
# squeue reports a job as pending once for each line of $HOME/reasons. A job is never given a GPU.
jobs=$HOME/jobs
case ${0##*/} in
sinfo) [[ $* == *%N* ]] && echo 'node|127.0.0.1' || echo '4|1000|gpu:2' ;;
sbatch)
    mkdir -p "$jobs/$$"
    sed 's/--listen=0.0.0.0/--tls --listen=127.0.0.1/' "${!#}" >"$jobs/$$/script"
    CUDA_VISIBLE_DEVICES='' SLURM_JOB_ID=$$ setsid bash "$jobs/$$/script" >/dev/null 2>&1 &
    echo $! >"$jobs/$$/pid"
    echo $$
    ;;
scontrol) echo "${3#Comment=}" >"$jobs/${2#JobId=}/comment" ;;
scancel)
    for id in "${@:2}"; do
        kill -- "-$(cat "$jobs/$id/pid")"
        rm -r "${jobs:?}/$id"
    done
    ;;
squeue)
    for job in "$jobs"/*/pid; do
        [ -e "$job" ] || continue
        job=${job%/pid}
        reason=$(head -n 1 "$HOME/reasons")
        sed -i 1d "$HOME/reasons"
        [ -n "$reason" ] && state=PENDING || state=RUNNING
        echo "${job##*/}|$state|node|${reason:-None}|$(cat "$job/comment" 2>/dev/null)"
    done
    ;;
esac
