"""The centre, which `service` puts together.

alarms      link > incoming > watch > notices > a person; then a receipt goes back
readings    link > incoming > archive_writer > archive, in `folders`
changes     rollout, proposals > orders > ledger > ledger_writer > delivery > link
"""
