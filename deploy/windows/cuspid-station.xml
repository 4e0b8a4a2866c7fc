<!-- For WinSW 2, saved as cuspid-station.exe beside this file. See docs/deployment.md. -->
<service>
  <id>cuspid-station</id>
  <name>Cuspid station</name>
  <description>Takes dental X-rays, shows the results and stores them in the PACS.</description>
  <executable>%BASE%\env\Scripts\python.exe</executable>
  <arguments>-X utf8 -m cuspid_cli station --config "%BASE%\station.toml" --state "%BASE%\state"</arguments>
  <serviceaccount>
    <domain>NT AUTHORITY</domain>
    <user>LocalService</user>
  </serviceaccount>
  <startmode>Automatic</startmode>
  <onfailure action="restart" delay="2 sec"/>
  <stoptimeout>15 sec</stoptimeout>
  <log mode="roll-by-size"/>
</service>
