"""Real faults on the example corpus, for `run` under both supervisors and for `explain`."""

from typing import NamedTuple

CMVN = "apply-cmvn --utt2spk=ark:data/utt2spk scp:data/cmvn.scp scp:data/feats.scp ark:-"
FEATURES = "copy-feats scp:data/feats.scp ark:-"
SCORE = "gmm-compute-likes exp/0.mdl"
# Determinising this takes 2^30 states.
EXPLOSIVE_FST = r"""{ printf '0 0 1 1\n0 0 2 2\n0 1 1 1\n'
    for i in {1..30}; do echo "$i $((i+1)) 1 1"; echo "$i $((i+1)) 2 2"; done; echo 31; } | fstcompile > big.fst"""
# Runs its words, then has the kernel's signal $1 hit them as they wait for input.
STRIKE = """cat > strike <<'END'
#!/bin/bash
for _ in {1..500}; do
  for pid in $(pgrep -s 0 -x "$2"); do [ -z "$(pgrep -P $pid)" ] && grep -qs pipe /proc/$pid/wchan &&
    [[ $(readlink /proc/$pid/exe) == */$2 ]] && { kill -$1 $pid; exit; }; done
  sleep 0.02
done
END
chmod +x strike"""
SLOW = "(head -c 99999 mfcc/raw.ark; ./strike {} add-deltas > /dev/null; tail -c +100000 mfcc/raw.ark)"


class Fault(NamedTuple):
    setup: str
    command: str
    program: str
    code: str
    key: str | None = None
    in_a_log: str | None = None  # the code, where a log cannot tell as much
    needs_tracer: bool = False


FAULTS = {
    "disk full": Fault(
        "small out size=128k", f"{FEATURES} | add-deltas ark:- ark:out/f.ark", "add-deltas", "disk-full",
        in_a_log="write-failed",
    ),
    "disk full, the same program twice": Fault(
        "small out size=128k; trap '' PIPE", f"env --ignore-signal=PIPE copy-feats 'ark:{FEATURES} |' ark:out/f.ark",
        "copy-feats", "disk-full", in_a_log="write-failed",
    ),
    "disk full behind gzip": Fault(
        "small out size=4k; head -c 4k /dev/zero > out/x", "feat-to-len scp:data/feats.scp 'ark:| gzip -c > out/l.gz'",
        "gzip", "disk-full",
    ),
    "tmp full, then cleaned": Fault(
        "small /tmp size=128k", "copy-feats scp:data/feats.scp ark:/tmp/kaldi.ab; rm /tmp/kaldi.ab", "copy-feats",
        "tmp-full", in_a_log="write-failed",
    ),
    "sort spills on a full tmp": Fault(
        "small /tmp size=64k", "seq 200000 | sort -S 64k -T /tmp > sorted", "sort", "tmp-full"
    ),
    "no inodes": Fault(
        "small out size=9m,nr_inodes=2", "copy-feats scp:data/feats.scp ark,scp:out/f.ark,out/f.scp", "copy-feats",
        "inodes-full", in_a_log="disk-full",
    ),
    "read-only disk": Fault("small out ro", "copy-feats scp:data/feats.scp ark:out/f", "copy-feats",
        "permission-denied"),
    "no output directory": Fault(":", "copy-feats scp:data/feats.scp ark:no/f.ark", "copy-feats", "file-missing"),
    "file size limit": Fault(":", f"ulimit -f 40; {FEATURES} | add-deltas ark:- ark:f", "add-deltas", "limit-exceeded"),
    "memory limit": Fault(
        f"{EXPLOSIVE_FST}; export OPENBLAS_NUM_THREADS=1",
        "ulimit -v 300000; fstarcsort big.fst | fstdeterminizestar | fstminimizeencoded > out.fst",
        "fstdeterminizestar", "out-of-memory",
    ),
    "killed": Fault(STRIKE, f"{SLOW.format('KILL')} | add-deltas ark:- ark:f", "add-deltas", "killed"),
    "crashed inside a specifier": Fault(
        STRIKE,
        f"compute-cmvn-stats 'ark:{SLOW.format('SEGV')} | add-deltas ark:- ark:- | splice-feats ark:- ark:- |' s",
        "add-deltas", "crashed",
    ),
    "wrong dimension, and the reader exits last": Fault(
        ":", f"env --ignore-signal=PIPE {SCORE} 'ark:{FEATURES} | splice-feats ark:- ark:- |' ark:out",
        "gmm-compute-likes", "dimension-mismatch",
    ),
    "archive gone": Fault(
        "sed -i '21,$s/raw/gone/' data/feats.scp", f"compute-cmvn-stats 'ark:{FEATURES} | add-deltas ark:- ark:- |' s",
        "copy-feats", "file-missing", "spk3_00",
    ),
    "archive cut": Fault(
        "truncate -s 385000 mfcc/raw.ark", f"{CMVN} | add-deltas ark:- ark:- | {SCORE} ark:- ark:out", "apply-cmvn",
        "table-truncated", "spk4_00",
    ),
    "archive emptied": Fault(
        ": > mfcc/raw.ark", f"{FEATURES} | add-deltas ark:- ark:out", "copy-feats", "table-truncated", "spk1_00"
    ),
    "a stream cut": Fault(":", "head -c 50000 mfcc/raw.ark | add-deltas ark:- ark:f", "add-deltas", "table-truncated"),
    "an echo into the pipe": Fault(
        ":", "(echo starting job; head -c 999 mfcc/raw.ark) | add-deltas ark:- ark:out", "add-deltas", "table-corrupt"
    ),
    "a text archive with decimal commas": Fault(
        r"copy-feats ark:mfcc/raw.ark ark,t:- 2> /dev/null | sed '500,$s/\./,/' > t.ark", "copy-feats ark:t.ark ark:f",
        "copy-feats", "table-corrupt", "spk1_02",
    ),
    "/dev/full": Fault(":", f"{FEATURES} | add-deltas ark:- ark:/dev/full", "add-deltas", "disk-full"),
    "segments outside the audio": Fault(
        """awk '{ print $1 "-a", $1, NR % 4 ? "0 1" : "50 51" }' data/wav.scp > segments""",
        "extract-segments scp:data/wav.scp segments ark:out", "extract-segments", "records-lost", "spk1_03-a",
    ),
    "features of different lengths": Fault(
        "subsample-feats --n=2 scp:data/feats.scp ark,scp:h.ark,h.scp 2> /dev/null; "
        "(head -30 data/feats.scp; tail -10 h.scp) > mixed.scp",
        "paste-feats scp:data/feats.scp scp:mixed.scp ark:out", "paste-feats", "records-lost", "spk4_00",
    ),
    "statistics cut": Fault(
        "truncate -s 500 mfcc/cmvn.ark", f"{CMVN} | add-deltas ark:- ark:out", "apply-cmvn", "table-truncated", "spk3"
    ),
    "an archive read as an scp": Fault(":", "copy-feats scp:mfcc/raw.ark ark:out", "copy-feats", "malformed-line"),
    "empty audio files": Fault(
        "truncate -s 0 wav/spk2*", "compute-mfcc-feats scp,p:data/wav.scp ark:out", "compute-mfcc-feats", "bad-audio",
        "spk2_00",
    ),
    "sort spills where the job's TMPDIR points": Fault(
        "small spill size=32k", "seq 200000 | TMPDIR=$PWD/spill sort -S 64k > sorted", "sort", "tmp-full"
    ),
    "an empty scp": Fault(": > e.scp", "copy-feats scp:e.scp ark:- | add-deltas ark:- ark:f",
        "copy-feats", "empty-table"),
    "stale offsets": Fault(
        "copy-feats --compress=true ark:mfcc/raw.ark ark:new 2> /dev/null; cat new new new new > mfcc/raw.ark",
        f"{FEATURES} | add-deltas ark:- ark:out", "copy-feats", "stale-offset", "spk1_01",
    ),
    "gzip cut": Fault(
        "gzip < mfcc/raw.ark | head -c 90000 > f.gz", "add-deltas 'ark:gzip -dc f.gz |' ark:out", "gzip",
        "table-truncated",
    ),
    "gzip cut, with another gzip on the output": Fault(
        "gzip < mfcc/raw.ark | head -c 90000 > f.gz", "add-deltas 'ark:gzip -dc f.gz |' 'ark:| gzip -c > out.gz'",
        "gzip", "table-truncated",
    ),
    "a model cut": Fault(
        "truncate -s 999 exp/0.mdl", "gmm-compute-likes 'gmm-copy exp/0.mdl - |' ark:mfcc/raw.ark ark:out", "gmm-copy",
        "table-truncated",
    ),
    "unsorted under the option s": Fault(
        "sort -r data/feats.scp > r.scp",
        "paste-feats scp:data/feats.scp 'ark,s,cs:copy-feats scp:r.scp ark:- |' ark:out", "paste-feats", "unsorted",
    ),
    "an audio command not found": Fault(
        r"sed -i 's/ \(.*\)/ sph2pip \1 |/' data/wav.scp", "compute-mfcc-feats scp,p:data/wav.scp ark:out", "sph2pip",
        "command-not-found", "spk1_00", needs_tracer=True,
    ),
    "command not found": Fault(
        ":", f"copy-feats 'ark:{FEATURES} | add-delta ark:- ark:- | splice-feats ark:- ark:- |' ark:out", "add-delta",
        "command-not-found",
    ),
    "library missing": Fault(
        'mkdir -p a/bin; cp "$(command -v add-deltas)" a/bin; PATH=$PWD/a/bin:$PATH',
        f"{FEATURES} | add-deltas ark:- ark:- | copy-feats ark:- ark:out", "add-deltas", "library-missing",
    ),
    "a speaker without CMVN": Fault(
        "sed -i /spk2/d data/cmvn.scp", f"{CMVN} | add-deltas ark:- ark:out", "apply-cmvn", "records-lost", "spk2_00"
    ),
    "audio commands fail under scp,p": Fault(
        r"sed -i '1,10s/ \(.*\)/ gzip -dc \1 |/' data/wav.scp", "compute-mfcc-feats scp,p:data/wav.scp ark:out", "gzip",
        "table-corrupt", "spk1_00",
    ),
    "a blank line in an scp": Fault(
        "sed -i '11s/.*//' data/feats.scp", f"{FEATURES} | add-deltas ark:- ark:out", "copy-feats", "malformed-line"
    ),
    "a bad option": Fault(":", f"{FEATURES} | add-deltas --delta=3 ark:- ark:out", "add-deltas", "stage-failed"),
    "a trainer": Fault(
        """echo 'raise ValueError("Labels length is zero in batch 17")' > train.py""", "python3 train.py", "train.py",
        "labels-empty",
    ),
}  # fmt: skip

HEALTHY = {
    "a pipeline": f"{CMVN} | add-deltas ark:- ark:- | {SCORE} ark:- ark:out",
    "an early close": f"subset-feats --n=2 'ark:{FEATURES} | add-deltas ark:- ark:- |' ark:out",
    "an early close, SIGPIPE ignored": f"trap '' PIPE; feat-to-dim 'ark:{FEATURES} | add-deltas ark:- ark:- |' -; exit",
    "head": "copy-feats scp:data/feats.scp ark,t:- | head -1",
    "probes": "cat no 2> /dev/null; grep zebra data/text | wc -l; rm no; cmp data/text data/utt2spk; cuda-compiled; :",
    "a question about a model": "if nnet-info exp/0.mdl > /dev/null 2>&1; then echo nnet1; fi",
    "a deliberate subset": "head -9 data/feats.scp | copy-feats scp:- ark:out",
    "an output that is removed at once": "copy-feats scp:data/feats.scp ark:out; : > out; rm out",
    "usage": "copy-feats 2>&1 | grep -c Usage",
}
