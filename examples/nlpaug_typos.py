"""An augmenter for the method `command`: keyboard slips from nlpaug (`pip install nlpaug`)."""

import json
import random
import sys

import numpy
from nlpaug.augmenter.char import KeyboardAug

# nlpaug's own tokenizer would change the spacing round every mark.
augmenter = KeyboardAug(
    tokenizer=str.split,
    reverse_tokenizer=" ".join,
    aug_char_max=1,
    include_special_char=False,
    include_numeric=False,
    include_upper_case=False,
)
for line in sys.stdin:
    request = json.loads(line)
    random.seed(request["seed"])
    numpy.random.seed(request["seed"])
    augmenter.aug_word_p = request["params"].get("rate", 0.1)
    for _ in range(request["count"]):
        print(json.dumps({"source": request["source"], "text": augmenter.augment(request["text"])[0]}))
