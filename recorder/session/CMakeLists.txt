target_sources(flr_recorder PRIVATE
  address_space.c announcement.c children.c components.c exit_hook.c go_prints.c last_words.c monitor.c preload.c reaping.c requests.c
  sandbox.c session.c stats.c stop_calls.c stop_signals.c watched.c)
