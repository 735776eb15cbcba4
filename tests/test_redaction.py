"""What counts as a secret, and what must stay as it is."""

import shlex

import pytest

from kaldicheck.redaction import Environments, Secrets

SECRET = "Zq81xKv0made"
LINES = [
    "train.py --password {}",
    "train.py --password={} --epochs 3",
    "train.py --hf-token {} data/train",
    "train.py --api_key '{}'",
    "train.py wandb.api_key={}",
    "env CORPUS_TOKEN={} ./run.sh",
    "wget --http-password={} host/a.wav",
    "curl -H 'Authorization: Bearer {}' host/a.wav",
    "curl -H 'authorization: Basic {}==' host/a.wav",
    "curl -H 'X-Api-Key: {}' host/a.wav",
    "curl -H 'Cookie: a=1; session={}' host/a.wav",
    "curl -H 'Authorization: ApiKey {}' host/a.wav",
    "curl -H 'Authorization: AWS id:{}' host/a.wav",
    "curl -H 'Ocp-Apim-Subscription-Key: {}' host/a.wav",
    "curl -H 'apikey: {}' host/a.wav",
    "curl --oauth2-bearer {} host/a.wav",
    "curl -u 'alice:pass {}' host/a.wav",
    "env PASSWORD_LDC={} ./run.sh",
    "train.py --password '${}x'",
    "curl -s -u alice:{} host/a.wav",
    "curl -su alice:{} host/a.wav",
    "sshpass -p {} ssh host cat a.wav",
    "mysql -u alice -p{} corpus",
    "sox https://alice:{}@host/a.wav -t wav -",
    "sox 'https://host/a.wav?X-Amz-Date=1&X-Amz-Signature={}' -t wav -",
    "sox 'https://host/a.wav?sv=1&sig={}&se=2' -t wav -",
    "git clone https://{0}{0}@host/corpus",
    "login.py ghp_{0}{0}{0}",
    "bash -c 'TOKEN={} ./run.sh'",
    "copy-feats 'ark:fetch --secret {} |' ark:-",
]


@pytest.mark.parametrize("line", LINES)
def test_a_secret_is_hidden_in_a_line_and_in_words(line):
    text = line.format(SECRET)
    words = Secrets().hidden_in_words(shlex.split(text))
    assert (SECRET in Secrets().hidden_in(text), SECRET in " ".join(words)) == (False, False)
    assert (len(words), words[0]) == (len(shlex.split(text)), text.split()[0])


@pytest.mark.parametrize("line", ["{'password': '%s', 'lr': 0.1}", "password: %s", "Namespace(api_key='%s', lr=0.1)"])
def test_a_printed_config(line):
    assert Secrets().hidden_in(line % SECRET) == line % "***"


@pytest.mark.parametrize(
    "line",
    [
        "train.py --token_type bpe --tokens data/lang/tokens.txt --token_list data/tokens --max-token 20000000",
        "train.py --token data/lang_BPE500/tokens.txt --token tokens.txt --unk-token '<unknown>' --key utt_00000012",
        "train.py --sort-key duration --text_key transcript --use-auth-token true --two-pass librispeech",
        "train.py --password-file /etc/speech/pw --secret /run/secrets/corpus --ask-password --verbose",
        "curl -H 'Authorization: Bearer $TOKEN' https://host:8080/a.wav?format=wav",
        "env PWD=/data/Librispeech960/Experiment2/s5 ./run.sh",
        'ERROR (gmm-copy[5.5]:ExpectToken():io-funcs.cc:200) Expected token "<DIMENSION>", got instead "<X>".',
        "WARNING (apply-cmvn[5.5]:main():apply-cmvn.cc:118) No normalization statistics available for key spk1_000001",
        "prepare.py --oov-token SPOKEN_NOISE --decode-pass rescoring",
        "cat: data/cookie: Is a directory",
        "cat: secret: Permission denied",
        "utt1 MY PASSWORD IS SWORDFISH",
    ],
)
def test_what_only_looks_like_one_stays(line):
    words = shlex.split(line)
    assert (Secrets().hidden_in(line), Secrets().hidden_in_words(words) is words) == (line, True)


def test_a_value_with_spaces_is_hidden_whole():
    assert Secrets().hidden_in_words(["a", "--password", "b c", "PASSWD=d e"]) == [
        "a",
        "--password",
        "***",
        "PASSWD=***",
    ]


def test_one_that_was_seen_once_is_hidden_everywhere():
    secrets = Secrets()
    secrets.hidden_in_words(["train.py", "--password", SECRET])
    assert secrets.hidden_in(f"cannot log in to host/{SECRET}/a") == "cannot log in to host/***/a"


def test_a_plain_word_as_a_password_spoils_no_path():
    secrets = Secrets()
    secrets.learn(["speech"])
    assert secrets.hidden_in("data/speech/text speech.txt speech") == "data/speech/text speech.txt ***"


def test_the_secrets_of_an_environment_are_told_once():
    environments = Environments()
    environ = f"PWD=/a/Bb1cccccccccccccccccccccccc\0TOKENS=data/t\0HF_TOKEN={SECRET}\0proxy=http://me:hunter22@host\0"
    assert sorted(environments.new_secrets(environ.encode())) == [SECRET, "hunter22"]
    assert environments.new_secrets(environ.encode() + b"A=1\0") == []


@pytest.mark.parametrize(
    "variable",
    ["DB_PASS=hunter2", "DB_PASS=84629173", "A_TOKEN=ab3/Kq9+zXw81Lm0Pq==", "A_TOKEN=ZqxWvKpLmRtAbCdEf",
     "ZIP_PASSWORD=Summer24x", "A_PASSWORD=$ecret99x", "HF_TOKEN_READ=abc123def", "PASSWORD_LDC=a b c d1",
     "AWS_SECRET_ACCESS_KEY=/Jalr1UtnFEMIK7MDENGbPxRfiCYEXAMPLEKEY12"],
)  # fmt: skip
def test_a_variables_secret_is_hidden_inside_other_words(variable):
    secrets, value = Secrets(), variable.partition("=")[2]
    secrets.learn(Environments().new_secrets(variable.encode()))
    assert secrets.hidden_in_words([f"-P{value}", f"host/{value}/a"]) == ["-P***", "host/***/a"]


@pytest.mark.parametrize(
    "variable",
    ["TOKEN_TYPE=phonemes", "TOKEN=data/lang_BPE500/tokens", "TOKENIZERS_PARALLELISM=disabled", "MAX_TOKEN=20000000",
     "SSH_AUTH_SOCK=agent.123456", "OLDPWD=/a/Bb1", "PWD=/a/Bb1", "SORT_KEY=duration", "BYPASS=everything"],
)  # fmt: skip
def test_a_variable_that_holds_none(variable):
    assert Environments().new_secrets(variable.encode()) == []
