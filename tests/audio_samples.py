"""Audio files of many kinds, each of SAMPLES samples at 16 kHz, made without any encoder but libsndfile."""

import io

import numpy as np
import soundfile

SAMPLES = 20_000
NOISE = np.random.default_rng(0).uniform(-0.3, 0.3, SAMPLES)


def encoded(form, subtype=None, channels=1, samples=NOISE):
    file = io.BytesIO()
    soundfile.write(file, np.column_stack([samples] * channels), 16000, subtype, format=form)
    return file.getvalue()


def with_sizes(wav, riff, data):
    at = wav.index(b"data") + 4
    return wav[:4] + riff.to_bytes(4, "little") + wav[8:at] + data.to_bytes(4, "little") + wav[at + 4 :]


def with_length(flac, samples):
    return flac[:22] + samples.to_bytes(4, "big") + flac[26:]


def without_xing(mp3):
    return mp3[mp3.index(mp3[:2], 100) :]


def tagged(data):
    """The comment has no text, on which mpg123 remarks."""
    frames = b"COMM\0\0\0\x05\0\0\0engx" + bytes(20)
    return b"ID3\x03\0\0\0\0\0" + bytes([len(frames)]) + frames + data + b"TAG" + b"title".ljust(125, b"\0")


DECLARING = {  # their header, or their last page, tells of any cut
    "16.wav": encoded("WAV"),
    "24.wav": encoded("WAV", "PCM_24"),
    "float.wav": encoded("WAV", "FLOAT"),
    "eight-channels.wav": encoded("WAVEX", "PCM_32", 8),
    "mu-law.wav": encoded("WAV", "ULAW"),
    "rf64.wav": encoded("RF64"),
    "a.w64": encoded("W64"),
    "a.aiff": encoded("AIFF"),
    "a.au": encoded("AU"),
    "a.caf": encoded("CAF"),
    "a.sph": encoded("NIST", "ULAW", 2),
    "a.flac": encoded("FLAC"),
    "stereo.flac": encoded("FLAC", "PCM_24", 2),
    "a.ogg": encoded("OGG"),
    "a.opus": encoded("OGG", "OPUS"),
    "a.mp3": encoded("MP3"),
}
ODD = {
    "ffmpeg-piped.wav": with_sizes(encoded("WAV", "FLOAT"), 2**32 - 1, 2**32 - 1),
    "sox-piped.wav": with_sizes(encoded("WAV", "PCM_24"), 0x7FFFF022, 0x7FFFEFFF),
    "lame-piped.wav": with_sizes(encoded("WAV"), 0x80000023, 0x7FFFFFFF),
    "piped.flac": with_length(encoded("FLAC"), 0),
    "guessed-length.flac": with_length(encoded("FLAC"), SAMPLES + 3),
    "tagged.flac": tagged(encoded("FLAC")),
    "tagged-piped.flac": tagged(with_length(encoded("FLAC"), 0)),
    "tagged.ogg": encoded("OGG") + b"TAG" + bytes(125),
    "tagged.mp3": tagged(encoded("MP3")),
    "ape-tag.mp3": encoded("MP3") + b"APETAGEX" + np.random.default_rng(1).bytes(5000),
    "padded.mp3": bytes(417) + encoded("MP3"),
    "no-xing.mp3": without_xing(encoded("MP3")),
    "misnamed.wav": encoded("FLAC"),
}
