#!/usr/bin/env bash
# Makes, in the working directory and with relative paths:
#   wav/, data/   4 speakers x 10 utterances (spk1_00 ... spk4_09) of 198 to 288 frames
#   mfcc/         raw.ark (13 dimensions) and cmvn.ark, which data/feats.scp and data/cmvn.scp point into
#   exp/0.mdl     a flat monophone model for 39 dimensions, and exp/tree
set -euo pipefail
export LC_ALL=C
mkdir -p mfcc exp
python3 "$(dirname "$0")/make_audio.py"
compute-mfcc-feats --dither=0 scp:data/wav.scp ark:- |
  copy-feats --write-num-frames=ark,t:data/utt2num_frames ark:- ark,scp:mfcc/raw.ark,data/feats.scp
compute-cmvn-stats --spk2utt=ark:data/spk2utt scp:data/feats.scp ark,scp:mfcc/cmvn.ark,data/cmvn.scp
cat > exp/topo <<'END'
<Topology>
<TopologyEntry>
<ForPhones> 1 2 3 4 5 </ForPhones>
<State> 0 <PdfClass> 0 <Transition> 0 0.75 <Transition> 1 0.25 </State>
<State> 1 </State>
</TopologyEntry>
</Topology>
END
gmm-init-mono exp/topo 39 exp/0.mdl exp/tree
