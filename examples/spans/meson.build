example_requests = executable('requests', 'requests.c', dependencies: libtimesync_dep)
