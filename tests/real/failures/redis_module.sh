# A module that the configuration names is missing.
# names: search\.so.*No such file
# misleads: ^(Crash|Deadlock|Killed|Stuck|No cause)|it wrote "[^"]*overcommit
start_redis --loadmodule "$PWD/search.so"
after_its_end
