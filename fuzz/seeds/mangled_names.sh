#!/usr/bin/env bash
# A name or two for each demangler, and texts to redact and to escape.
set -euo pipefail

number=0
# shellcheck disable=SC2016 # the dollars belong to the names
for name in _ZNKSt6vectorIiSaIiEE4sizeEv.cold _Z5blendIiQ6NumberIT_EEvS0_ _Z3mixITk6NumberJilEEvDpT_ \
	_ZZ4mainENKUlTnDaiE_clEi_0 _ZN4core3fmt5write17h0123456789abcdefE _RNvCs1234_7mycrate4work \
	_D3std5stdio4File5closeMFNeZv 'camlStdlib__$40_176' '$s4main3fooyyF' runtime.memmove.abi0 \
	'TCP 10.0.0.1:80->[::1]:5|/home/a b/c|UNIX @db1' $'cc -I/usr/include "<db1.example.org>" \e\xc2\x9b\xe2\x80\xa8'; do
	number=$((number + 1))
	printf %s "$name" >"$number"
done
