if get_option('python_wheel')
  wheel_python = import('python').find_installation()
  wheel_python.install_sources(
    'timesync/__init__.py',
    'timesync/_abi.py',
    'timesync/_arguments.py',
    'timesync/_arrays.py',
    'timesync/_device.py',
    'timesync/_errors.py',
    'timesync/_ids.py',
    'timesync/_records.py',
    'timesync/_session.py',
    'timesync/_stamps.py',
    'timesync/_spans.py',
    'timesync/py.typed',
    subdir: 'timesync', pure: false)

  # A plain file, as a wheel holds no links.
  custom_target('wheel-library',
    input: libtimesync.get_shared_lib(), output: 'libtimesync.so.0',
    command: ['cp', '@INPUT@', '@OUTPUT@'],
    install: true, install_dir: wheel_python.get_install_dir(pure: false) / 'timesync')
endif
