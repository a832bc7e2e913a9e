"""Plays Microsoft's token service with PyJWT. Each line in names a throwaway key, and the answer is one line.

With `claims`, the answer is a token; without, the public key as a JWK.
"""

import json
import sys
from functools import cache

import jwt
from cryptography.hazmat.primitives.asymmetric import rsa


@cache
def private_key(_name):
    return rsa.generate_private_key(public_exponent=65537, key_size=2048)


def answer(request):
    key = private_key(request["key"])
    public = jwt.algorithms.RSAAlgorithm.to_jwk(key.public_key(), as_dict=True)
    if "claims" not in request:
        return public | {"kid": request["key"]}
    secret = {"none": None, "HS256": public["n"]}.get(request["alg"], key)
    return jwt.encode(request["claims"], secret, algorithm=request["alg"], headers={"kid": request["kid"]})


for line in sys.stdin:
    print(json.dumps(answer(json.loads(line))), flush=True)
