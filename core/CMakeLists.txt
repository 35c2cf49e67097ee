twinrail_library(core
  channel/ack_window.cpp resources/agenda.cpp channel/channel_receive.cpp channel/channel_recovery.cpp channel/channel_send.cpp endpoint/endpoint.cpp messages/inbox.cpp
  link/link_receiver.cpp link/link_sender.cpp messages/matcher.cpp messages/outbox.cpp parameters.cpp payload.cpp messages/requests.cpp policies/scheduler.cpp
  wire.cpp)
target_link_libraries(twinrail_core PUBLIC twinrail_headers PRIVATE PkgConfig::isal)

get_target_property(sources twinrail_core SOURCES)
twinrail_hot_path(${sources})
