test('pattern', executable('test-pattern', 'test_pattern.c', pattern_sources,
    dependencies: [check_dep, cli_io_dep]),
  protocol: 'tap', env: test_env, suite: 'stamps')

foreach name : ['forms', 'saved_logs', 'properties', 'board_log', 'bracketed_table']
  test('stamps-' + name, python, args: [pytest_args, files('test_@0@.py'.format(name))],
    env: test_env, depends: [cli_exe, daemon_exe, standin_board], suite: 'stamps', timeout: 300)
endforeach

# The build's own compiler checks them with the rest.
static_library('fuzz_stamps', 'fuzz_command.c', 'fuzz_csv.c', 'fuzz_log.c', dependencies: cli_deps)

if not is_variable('fuzz_args')
  subdir_done()
endif

command_objects = []
foreach source : files('fuzz_command.c', '../../cli/data/data_source.c') + annotate_sources + convert_sources + stamps_sources + cli_io_sources
  object = 'cli-@0@-@1@.o'.format(command_objects.length(), fs.stem(source))
  # The other fuzzers' helper has a function of that name too.
  command_objects += custom_target('fuzz-' + object, input: source, output: object, depfile: object + '.d',
    command: [clang, fuzz_args, '-Dinput_read=cli_input_read', '-MD', '-MF', '@DEPFILE@', '-c', '@INPUT@', '-o', '@OUTPUT@'])
endforeach

stamp_fuzzers = []
foreach name : ['csv', 'log']
  stamp_fuzzers += custom_target('fuzz-' + name, output: 'fuzz-' + name,
    input: ['fuzz_@0@.c'.format(name), command_objects, fuzzed_objects['lib']],
    command: [clang, fuzz_args, '@INPUT@', '-o', '@OUTPUT@', '-lcsv', '-lz'])
endforeach
test('stamps-fuzz', python, args: [pytest_args, files('test_fuzz.py')], env: test_env,
  depends: [cli_exe, stamp_fuzzers], suite: ['fuzz', 'heavy'], timeout: 300)
