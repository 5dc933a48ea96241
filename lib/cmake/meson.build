# Paths start from the file's own place, so that an installation can be moved.
include_dir = get_option('prefix') / get_option('includedir')
if not fs.is_absolute(get_option('libdir'))
  include_dir = get_option('includedir')
  foreach part : get_option('libdir').split('/')
    include_dir = '..' / include_dir
  endforeach
endif

version_parts = meson.project_version().split('.')
foreach name : ['timesyncConfig.cmake', 'timesyncConfigVersion.cmake']
  configure_file(input: name + '.in', output: name, format: 'cmake@',
    configuration: {'includedir': include_dir, 'version': meson.project_version(), 'major': version_parts[0]},
    install_dir: get_option('libdir') / 'cmake/timesync')
endforeach
