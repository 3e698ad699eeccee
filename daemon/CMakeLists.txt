add_library(grd_log STATIC log.c)
target_link_libraries(grd_log PUBLIC grd_protocol Threads::Threads)

add_library(grd_provider STATIC device/provider.c device/routine.c)
target_link_libraries(grd_provider PUBLIC grd_log ${CMAKE_DL_LIBS})

add_subdirectory(bandwidth)
add_subdirectory(compile)
add_subdirectory(device/cpu)
add_subdirectory(device/cuda)
add_subdirectory(library)

# The part that does no I/O, which the simulation drives.
add_library(grd_core STATIC graph/damage.c graph/graph.c graph/outline.c memory/arena.c
                            memory/array.c memory/validity.c sched/bind.c sched/call.c sched/chore.c
                            sched/code.c sched/deadline.c sched/engine.c sched/entity.c
                            sched/evict.c sched/fair.c sched/forecast.c sched/history.c
                            sched/issue.c sched/line.c sched/links.c sched/move.c sched/need.c
                            sched/park.c sched/placement.c sched/placement_earliest.c sched/policy.c
                            sched/recording.c sched/recording_graph.c sched/replay.c sched/room.c
                            sched/sched.c sched/solo.c sched/supply.c sched/task.c sched/tenure.c
                            sched/urgency.c sched/verdict.c sched/victim.c)
target_link_libraries(grd_core PUBLIC grd_image grd_log)

add_library(grd_host STATIC device/host.c)
target_link_libraries(grd_host PUBLIC grd_core PkgConfig::uv)

add_library(grd_settings STATIC settings/file.c settings/paths.c settings/settings.c
                                settings/table.c settings/user_limits.c)
target_link_libraries(grd_settings PUBLIC grd_log PRIVATE PkgConfig::inih)

add_library(grd_api STATIC api/alarm.c api/api.c api/arguments.c api/beacon.c api/build.c api/call.c
                           api/cancel.c api/configure.c api/control.c api/dag.c api/events.c
                           api/fault.c api/functions.c api/handle.c api/held.c api/hello.c
                           api/launch.c api/limit.c api/listing.c api/loan.c api/lookup.c
                           api/members.c api/metrics.c api/module.c api/object.c api/outbox.c
                           api/pace.c api/parser.c api/pieces.c api/pin.c api/publication.c
                           api/quota.c api/ranking.c api/read.c api/record.c api/reply.c
                           api/request.c api/secret.c api/shared_buffer.c api/stats.c api/status.c
                           api/sync.c api/ticket.c api/transfer.c api/user.c api/waiter.c
                           api/work.c)
target_link_libraries(grd_api PUBLIC grd_compile grd_host grd_library grd_settings
                              PRIVATE PkgConfig::crypto)

add_library(grd_net STATIC net/connection.c net/credentials.c net/door.c net/group.c net/guard.c
                           net/http.c net/listener.c net/peer.c net/remnant.c net/server.c
                           net/site.c net/tls.c)
target_link_libraries(grd_net PUBLIC grd_api PRIVATE PkgConfig::crypto PkgConfig::tls
                                                     PkgConfig::websockets)

add_library(grd_state STATIC handover/state.c)
grd_embed(grd_state state_files ${CMAKE_CURRENT_SOURCE_DIR}/handover state.json)
target_link_libraries(grd_state PUBLIC grd_api PRIVATE PkgConfig::crypto)

add_executable(grd daemon.c device/devices.c handover/calls.c handover/clients.c handover/code.c
                   handover/inherit.c handover/leave.c handover/loader.c handover/memory.c
                   handover/objects.c handover/replays.c handover/requests.c handover/restart.c
                   handover/saver.c handover/tasks.c handover/users.c last_words.c main.c
                   service.c)
target_link_libraries(grd PRIVATE grd_bandwidth grd_net grd_state grd_cpu grd_cuda PkgConfig::systemd)
# CPU kernels call into the daemon, and libwebsockets must find its lws_plugins_init().
set_target_properties(grd PROPERTIES ENABLE_EXPORTS ON)
