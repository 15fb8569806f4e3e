"""Words that the beam search writes only when they are hotwords.

A language model of old books knows them, and the search would now and then mishear one.
"""

import codecs

_IN_ROT13 = (
    "avttre avttn avttnu avttne avttreqbz qnexl qnexrl qnexvr cvpxnavaal cvpxnavaavr "
    "cvppnavaal cvppnavaavr wvtnobb pbba jbt tbyyvjbt xnssve xvxr lvq furral furravr fcvp fcvpx "
    "jrgonpx ornare jbc qntb qntbr tbbx puvaxl puvanzna puvanzra wnc cnxv enturnq gbjryurnq vawha "
    "erqfxva fdhnj cbynpx artrff artrffr snttbg snt genaal genaavr furznyr ergneq"
)
SLURS = frozenset(
    word + ending
    for word in codecs.decode(_IN_ROT13, "rot13").split()
    for ending in ("", "s", "'s")
)
