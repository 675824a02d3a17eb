#!/bin/sh
printf '# started on Monday\n\n17.11,msec,task-clock,/a,0.70%%,171,99.00,0.965,CPUs utilized\n,,,,,1.5,b\n' >newer
printf ' 1.000000001;S0-D0-C1;2;<not counted>;;cpu/a=1;b/;0;100,00;;\r\n summary;a-1;7;;cs;5;1\r\n' >intervals
printf '12,345678,task-clock\nCPU0,"7",cycles,group\n' >older
