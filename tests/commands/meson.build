executable('pmix_exchange', 'pmix_exchange.c', dependencies: pmix_dep)
