# Builds the tests that inject faults. The linker's --wrap option replaces the calls to libuv and to the HTTP client
# with the fakes in this folder.
add_library(fault_support STATIC audit.c faulty_disk.c producers.c stored_work.c)
target_link_libraries(fault_support PUBLIC test_support)

add_executable(test_failures test_failures.c)
target_link_libraries(test_failures PRIVATE fault_support test_support)
# The arguments are the cases to run and those to skip. Migration takes as long as all others, so it runs beside them.
add_test(NAME test_failures COMMAND test_failures * migration)
add_test(NAME test_migration_failures COMMAND test_failures migration)

add_executable(test_chunks test_chunks.c)
target_link_libraries(test_chunks PRIVATE fault_support test_support)
add_test(NAME test_chunks COMMAND test_chunks)

foreach(name test_damage test_interleavings test_clock)
    add_executable(${name} ${name}.c fake_loop.c)
    target_link_libraries(${name} PRIVATE fault_support test_support)
    target_link_options(${name} PRIVATE "LINKER:--wrap=uv_queue_work,--wrap=uv_fs_event_start")
    add_test(NAME ${name} COMMAND ${name})
endforeach()

add_executable(test_simulation test_simulation.c database_faults.c fake_jvm.c fake_lists.c fake_loop.c fake_pusher.c
               fake_service.c ledger.c)
target_link_libraries(test_simulation PRIVATE fault_support test_support)
target_link_options(test_simulation PRIVATE
                    "LINKER:--wrap=uv_queue_work,--wrap=uv_fs_event_start,--wrap=http_start,--wrap=http_cancel")
target_link_options(test_simulation PRIVATE "LINKER:--wrap=feed_commit")
target_sources(test_simulation PRIVATE crowding.c)
add_test(NAME test_simulation COMMAND test_simulation)
add_test(NAME test_simulation_first_seeds COMMAND test_simulation 1 20) # Short enough for the quick tests.

add_executable(test_delivery test_delivery.c fake_loop.c fake_pyroscope.c)
target_link_libraries(test_delivery PRIVATE fault_support test_support)
target_link_options(test_delivery PRIVATE
                    "LINKER:--wrap=uv_queue_work,--wrap=uv_fs_event_start,--wrap=http_session_perform_all,--wrap=uv_sleep")
add_test(NAME test_delivery COMMAND test_delivery)

set_tests_properties(test_damage test_failures test_migration_failures test_simulation test_delivery PROPERTIES LABELS slow)
