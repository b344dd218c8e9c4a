"""What training any network takes: settings, the loop, devices and pretrained weights."""
