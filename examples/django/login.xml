<?xml version="1.0" encoding="UTF-8"?>
<flow xmlns="http://www.springframework.org/schema/webflow" xmlns:skep="urn:skep:flow:1">

  <!-- What no flow names is not guarded. -->
  <skep:pass path="/**" method="*"/>

  <!-- The admin is open only after a code that came after the last password. -->
  <skep:ltl formula="G (state = admin -> (event != password S event = code))"/>

  <view-state id="anonymous">
    <skep:page path="/login/"/>
    <skep:page path="/admin/login/"/>
  </view-state>

  <view-state id="unverified">
    <skep:page path="/verify/"/>
    <skep:page path="/login/"/>
    <transition on="code" to="admin">
      <skep:request method="POST" path="/verify/"/>
      <skep:response status="302"/>
    </transition>
  </view-state>

  <view-state id="admin">
    <skep:page path="/admin/**"/>
    <skep:page path="/admin/login/"/>
    <skep:page path="/login/"/>
    <transition on="change">
      <skep:request method="POST" path="/admin/**"/>
      <skep:response status="2xx 3xx 4xx"/>
    </transition>
    <transition on="logout" to="out">
      <skep:request method="GET POST" path="/admin/logout/"/>
      <skep:response status="200 302"/>
    </transition>
  </view-state>

  <end-state id="out"/>

  <!-- Every way to log in is here, or one user's code would serve for another's password. -->
  <global-transitions>
    <transition on="password" to="unverified">
      <skep:request method="POST" path="/login/"/>
      <skep:request method="POST" path="/admin/login/"/>
      <skep:response status="302"/>
    </transition>
  </global-transitions>
</flow>
