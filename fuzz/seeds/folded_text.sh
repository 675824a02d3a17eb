#!/bin/sh
printf 'main;parse;read_[k] 30\nmain;f.isra.0 1.25\r\n# note\nmain;[a];g_[j];h_[i] 7\nmain;parse 9\n' >plain
{ printf '\377\376' && iconv -t UTF-16LE plain; } >wide
