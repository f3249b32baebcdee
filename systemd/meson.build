configure_file(input: 'luggerd.service.in', output: 'luggerd.service',
  configuration: {'luggerd': get_option('prefix') / private_dir / 'luggerd'},
  install_dir: get_option('systemd_unit_dir'))
install_data('luggerd.socket', install_dir: get_option('systemd_unit_dir'))
# A sample: installing must neither need root nor overwrite /etc/lugger/luggerd.conf.
install_data('luggerd.conf', install_dir: get_option('datadir') / 'lugger')
