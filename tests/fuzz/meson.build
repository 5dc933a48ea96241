fuzz_targets = {
  'requests': files('fuzz_requests.c'),
  'replies': files('fuzz_replies.c'),
  'file': files('fuzz_file.c'),
  'page': files('fuzz_page.c'),
  'link': files('../agents/fuzz_link.c'),
}

# The build's own compiler checks them with the rest.
static_library('fuzz', 'fuzz.c', 'fuzz_file.c', 'fuzz_page.c', 'fuzz_replies.c', 'fuzz_requests.c',
  dependencies: daemon_dep)

# libFuzzer needs clang, whatever compiles the rest, and brings its own sanitizers.
clang = find_program('clang', required: get_option('tests'))
if not clang.found() or get_option('b_sanitize') != 'none'
  subdir_done()
endif

fuzz_args = ['-std=gnu17', '-O1', '-gdwarf-4', '-D_GNU_SOURCE', '-fno-sanitize-recover=all',
  '-fsanitize=fuzzer,address,undefined', '-DTIMESYNC_VERSION=""', '-DTIMESYNC_CONFIG_FILE=""']
foreach folder : ['.', 'include', 'agents']
  fuzz_args += '-I' + meson.project_source_root() / folder
endforeach

fuzzed_sources = {
  'lib': lib_sources + files('fuzz.c'),
  'daemon': daemon_sources + estimator_sources + store_sources + files('../../drivers/sim.c',
    '../../drivers/sim_model.c', '../../drivers/common/spec.c', '../../drivers/common/traits.c'),
  'agent': agent_core_sources + files('../../agents/host/link_stream.c'),
}
if yajl_dep.found()
  fuzz_targets += {'trace': files('fuzz_trace.c')}
  fuzzed_sources += {'trace': trace_mending_sources + cli_io_sources +
    files('../../lib/base/decimal.c', '../../lib/base/text.c')}
endif
fuzzed_objects = {}
foreach part, sources : fuzzed_sources
  objects = []
  foreach source : sources
    # Numbered, as two folders may each have a file of one name.
    object = '@0@-@1@-@2@.o'.format(part, objects.length(), fs.stem(source))
    objects += custom_target('fuzz-' + object, input: source, output: object, depfile: object + '.d',
      command: [clang, fuzz_args, part == 'lib' ? '-fwrapv' : [], '-MD', '-MF', '@DEPFILE@',
        '-c', '@INPUT@', '-o', '@OUTPUT@'])
  endforeach
  fuzzed_objects += {part: objects}
endforeach

foreach name, source : fuzz_targets
  is_daemon = name == 'requests'
  fuzzer = custom_target('fuzz-' + name, output: 'fuzz-' + name,
    input: [source, fuzzed_objects[{'link': 'agent', 'trace': 'trace'}.get(name, 'lib')],
      is_daemon ? fuzzed_objects['daemon'] : []],
    command: [clang, fuzz_args, '@INPUT@', '-o', '@OUTPUT@',
      is_daemon ? ['-levent_core', '-lsqlite3', '-lsystemd'] : [],
      name == 'trace' ? ['-lyajl', '-lz', '-lcsv'] : []])
  # The daemon keeps memory between inputs, so leaks are looked for only at the end.
  test(name, find_program('env'), suite: ['fuzz', 'heavy'], timeout: 120,
    args: [fuzzer, '-seed=1', '-max_total_time=3', '-timeout=60', '-len_control=0', '-max_len=1024',
      '-detect_leaks=0', '-close_fd_mask=2', '-artifact_prefix=' + meson.current_build_dir() + '/'])
endforeach
