"""What Kaldi takes as audio."""

CONVERT_IN_WAV_SCP = "Kaldi reads 16-bit PCM wav only: convert in wav.scp, as in 'sox FILE -t wav -b 16 -e signed - |'"
