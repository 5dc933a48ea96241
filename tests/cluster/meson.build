executable('stamping-job', 'stamping_job.c', dependencies: lib_internal_dep)

if not python.found()
  subdir_done()
endif

foreach name : ['run', 'wait']
  test(name, python, args: [pytest_args, files('test_@0@.py'.format(name))], env: test_env,
    suite: 'cluster', timeout: 300)
endforeach
