public_include = include_directories('../include')
lib_sources = []
foreach folder : ['base', 'format', 'timeline', 'stamp', 'client']
  subdir(folder)
endforeach

# The project's own programs also use the formats and arithmetic behind the public header.
# Times from a file or a socket may hold anything, so sums that overflow must merely wrap.
lib_internal = static_library('timesync-internal', lib_sources,
  c_args: ['-fwrapv', '-fno-semantic-interposition', '-fno-lto'],
  override_options: get_option('optimization') == '2' ? ['optimization=3'] : [],
  include_directories: [public_include, tree_include], dependencies: threads_dep, pic: true)
lib_internal_dep = declare_dependency(link_with: lib_internal, dependencies: threads_dep,
  include_directories: [public_include, tree_include])

# One object with only the public names global, so that static linking brings no clashes either.
lib_object = custom_target('timesync-object',
  input: lib_internal, output: 'timesync.o',
  command: [find_program('sh'), '-c',
    '"$1" -r --whole-archive "$3" -o "$4" && "$2" -w --keep-global-symbol="timesync_*" "$4"', 'sh',
    find_program('ld'), find_program('objcopy'), '@INPUT@', '@OUTPUT@'])

version_script = meson.current_source_dir() / 'libtimesync.map'
libtimesync = both_libraries('timesync', lib_object,
  version: meson.project_version(),
  dependencies: threads_dep,
  link_depends: version_script,
  # nodelete: threads that took an ID run the library's code when they end.
  link_args: ['-Wl,--version-script=' + version_script, '-Wl,-z,nodelete'],
  install: not get_option('python_wheel'))
libtimesync_dep = declare_dependency(link_with: libtimesync.get_shared_lib(),
  include_directories: public_include)

if not get_option('python_wheel')
  install_headers('../include/timesync.h')
  import('pkgconfig').generate(libtimesync, name: 'timesync',
    description: 'Converts device counter values to host time, with a bound')
  subdir('cmake')
endif
