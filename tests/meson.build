# Debian's own interpreter, which sees the packages that apt installs.
python = find_program('/usr/bin/python3', 'python3', required: get_option('tests'))

test_env = environment({
  'TIMESYNC_BUILD_DIR': meson.project_build_root(),
  'TIMESYNC_SOURCE_DIR': meson.project_source_root(),
  'CMOCKA_MESSAGE_OUTPUT': 'TAP',
  'PYTHONDONTWRITEBYTECODE': '1',
})
test_env.set('PYTHONPATH', meson.current_source_dir() / 'support', meson.current_source_dir() / 'guest')

subdir('support')
subdir('structure')
subdir('lib')
subdir('lives')
subdir('estimator')
subdir('accuracy')
subdir('drivers')
subdir('cli')
subdir('files')
subdir('traces')
subdir('python')
subdir('agents')
subdir('spans')
subdir('guest')
subdir('service')
subdir('cluster')
subdir('survival')
subdir('upgrade')
subdir('fuzz')
subdir('stamps')
subdir('bench')
