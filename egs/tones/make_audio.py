"""Write a data directory of synthetic speech: each word is a tone, each speaker has a pitch."""

import array
import math
import random
import wave
from pathlib import Path

RATE = 16000
TONES = {"do": 262, "re": 294, "mi": 330, "fa": 349, "sol": 392}
SPEAKERS = {"spk1": 1.0, "spk2": 1.5, "spk3": 2.0, "spk4": 3.0}


def write_wav(path: Path, words: list[str], pitch: float, seconds_a_word: float, noise: random.Random) -> None:
    samples = array.array("h")
    for word in words:
        step = 2 * math.pi * TONES[word] * pitch / RATE
        samples.extend(
            int(7000 * math.sin(step * t) + 800 * noise.random()) for t in range(round(RATE * seconds_a_word))
        )
    with wave.open(str(path), "wb") as file:
        file.setparams((1, 2, RATE, 0, "NONE", ""))
        file.writeframes(samples.tobytes())


def main() -> None:
    chance = random.Random(7)
    tables = {"wav.scp": "", "text": "", "utt2spk": "", "spk2utt": ""}
    for directory in ("wav", "data"):
        Path(directory).mkdir(exist_ok=True)
    for speaker, pitch in SPEAKERS.items():
        keys = [f"{speaker}_{number:02}" for number in range(10)]
        tables["spk2utt"] += f"{speaker} {' '.join(keys)}\n"
        for number, key in enumerate(keys):
            words = chance.choices(list(TONES), k=4)
            write_wav(Path(f"wav/{key}.wav"), words, pitch, 0.5 + number / 40, chance)
            tables["wav.scp"] += f"{key} wav/{key}.wav\n"
            tables["text"] += f"{key} {' '.join(words)}\n"
            tables["utt2spk"] += f"{key} {speaker}\n"
    for name, content in tables.items():
        Path("data", name).write_text(content)


if __name__ == "__main__":
    main()
