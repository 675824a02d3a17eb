if not get_option('tests')
  subdir_done()
endif

# Every .c file here is a target. fuzz/run.sh builds them for libFuzzer. In any other build they
# get a plain main(), with which the tests replay the inputs in regressions/.
fuzzing = '-fsanitize=fuzzer-no-link' in get_option('c_args')

foreach source : run_command('find', '.', '-maxdepth', '1', '-name', '*.c', check: true).stdout().split()
  executable(
    fs.stem(source),
    [source] + (fuzzing ? [] : ['replay/main.c']),
    c_args: '-Wno-missing-prototypes',
    link_args: fuzzing ? ['-fsanitize=fuzzer'] : [],
    dependencies: core,
  )
endforeach
