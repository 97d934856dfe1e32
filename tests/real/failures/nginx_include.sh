# A file that the configuration includes is missing.
# names: shop\.conf.*No such file
# misleads: ^(Crash|Deadlock|Killed|Stuck|No cause)
start_nginx "include $PWD/sites/shop.conf;"
after_its_end
